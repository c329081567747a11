#pragma once

#include <map>

#include "backends/python/framework.h"
#include "backends/python/statement.h"
#include "formats/tensors/safetensors.h"
#include "support/unique_names.h"

namespace graphmill::python {

/// The tree of a model's modules, layers and tensors. Code refers to one by a Mark, since whether it is spelled
/// `self.block[0]` or `getattr(self.block, "0")` depends on its siblings.
class Members {
 public:
  struct Member {
    enum class Kind : std::uint8_t { Module, List, Sequence, Layer, Parameter, Buffer };

    Kind kind = Kind::Module;
    std::string name;
    int parent = 0;
    Code constructor;        // of a layer or a tensor
    NamedConstants weights;  // by attribute; a tensor's own has no name
    std::vector<int> children;

    bool is_list() const { return kind == Kind::List || kind == Kind::Sequence; }
    bool is_group() const { return kind == Kind::Module || is_list(); }
  };
  using Kind = Member::Kind;

  static constexpr int root = 0;

  explicit Members(const Framework& framework) : framework_(&framework), members_(1) {}

  /// Steps that Python or the framework would not take, or that are in use, are changed a little.
  int add(const MemberPath& path, Kind kind, Code constructor, NamedConstants weights);
  bool is_free(const MemberPath& path) const;
  /// Once all are added: makes a list of each module whose children are numbered.
  void settle();

  Member& operator[](int id) { return members_[id]; }
  const Member& operator[](int id) const { return members_[id]; }
  int size() const { return static_cast<int>(members_.size()); }
  /// The position of an item in its list.
  int64_t index_of(int item) const { return std::stoll(members_[item].name); }
  MemberPath path_of(int id) const;
  /// The member as `owner`'s methods say it: `self.layer1[0].conv1`.
  Code reference(int id, int owner) const;
  /// Every weight under its key in `state_dict()`.
  NamedConstants state() const;

 private:
  std::string attribute_name(std::string_view step) const;
  int add_child(int parent, const std::string& name);

  const Framework* framework_;
  std::vector<Member> members_;
  std::map<std::pair<int, std::string>, int> children_;
  std::map<int, UniqueNames> names_;
};

inline Code member_code(int id) { return marked(Mark::Member, id); }

/// An argument of a layer's constructor. Modules that differ in nothing else share a class, which takes it by `name`.
inline Code setting(std::string_view name, const Code& value) {
  return marked(Mark::Setting, fmt::format("{}={}", name, value));
}

}  // namespace graphmill::python
