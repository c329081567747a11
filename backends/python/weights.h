#pragma once

#include <set>

#include "backends/python/members.h"
#include "ir/program.h"
#include "ir/weight_names.h"
#include "support/hash_map.h"

namespace graphmill::python {

/// The source's module that an op ran in, from a node name such as `/layer1/layer1.0/conv1/Conv`.
MemberPath scope_of(const Op& op);

/// A constant that its source names as a weight of some module.
bool is_module_weight(const Value& value);

/// A float constant that is worth keeping as a tensor however small it is, since it has a name and is not a scalar.
bool is_named_weight(const Value& value);

/// One weight of a layer.
struct Slot {
  const Value* value;
  std::string name;                // the layer's attribute
  std::string source_name;         // the same in PyTorch, whose names models mostly have
  std::optional<Constant> stored;  // as the layer holds it, where that differs
  Code view = "{}";                // how to get the value back from that; empty if there is no way
};

/// Gives each constant its place among the members: in a layer, or as a parameter or a buffer of its own.
class Weights {
 public:
  Weights(const Framework& framework, const Values& constants);

  /// The layer with these weights. There is none if they are not constant, are in use elsewhere, or would not keep
  /// their keys.
  std::optional<int> layer(const Op& op, const Code& constructor, const std::vector<Slot>& slots);
  /// `reader` is the op that needs it, if any.
  Code tensor(const Value& constant, const Op* reader);
  /// A buffer of zeros for an input that is a state.
  Code state(const Value& input);

  Members members;

 private:
  std::optional<MemberPath> path_for(const Op& op, const std::vector<Slot>& slots) const;
  Code add_tensor(const MemberPath& path, const Value& constant, bool trains);
  bool has_other_weights(const std::string& prefix, const std::vector<Slot>& slots) const;

  const Framework* framework_;
  std::set<std::string, std::less<>> names_;
  HashMap<std::string, Code> placed_;  // by identity
  HashMap<std::string, int> layers_;   // by constructor and identities
};

}  // namespace graphmill::python
