#pragma once

#include "frontends/pytorch/archive.h"
#include "frontends/pytorch/script/syntax.h"
#include "support/hash_map.h"

namespace graphmill::from_pytorch {

/// The classes and functions of a TorchScript archive. A file is parsed when it is first needed.
class Sources {
 public:
  explicit Sources(const Archive& archive) : archive_(&archive) {}

  /// By a name such as `__torch__.a.b.Name`, or null.
  const Syntax* find(const std::string& name);
  /// The definition of a method, or the declaration or assignment of an attribute, or null.
  const Syntax* member(const std::string& class_name, const std::string& name);

 private:
  const Archive* archive_;
  std::map<std::string, Syntax> files_;
  HashMap<std::string, const Syntax*> definitions_;  // members too, as `Class:name`
};

}  // namespace graphmill::from_pytorch
