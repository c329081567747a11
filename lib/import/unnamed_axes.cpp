#include "import/unnamed_axes.h"

#include "support/unique_names.h"

namespace graphmill {
namespace {

/// What each axis is likely to be. It is empty for those that have a size, or no likely meaning.
Texts roles_of(const Type& type) {
  if (!type.is_tensor() || !type.has_rank() || type.rank() == 0) return {};
  const int64_t rank = type.rank();
  Texts roles(rank);
  if (rank == 2) roles = {"", "length"};
  if (rank >= 3 && rank <= 5) {
    const Texts spatial = rank == 3 ? Texts{"length"} : sublist<std::string>({"depth", "height", "width"}, 2 - rank);
    const bool has_channels_first = type.dim(1).is_constant() && !type.dim(-1).is_constant();
    roles = has_channels_first ? joined({"", "channels"}, spatial) : joined(joined({""}, spatial), {"channels"});
  }
  roles[0] = "batch";
  for (const int64_t axis : iota(0, rank)) {
    if (!type.dim(axis).is_unknown()) roles[axis].clear();
  }
  return roles;
}

}  // namespace

Exprs add_inputs_with_unnamed_axes(Builder& builder, InputShapes& shapes, const Texts& names, const Types& types) {
  const std::vector<Texts> roles = map(types, roles_of);
  std::map<std::string, int64_t> counts;
  for (const Texts& of_input : roles) {
    for (const std::string& role : of_input) ++counts[role];
  }
  UniqueNames symbols;  // two names may give the same identifier, and must not tie their axes for that
  Types named = types;
  for (std::size_t i = 0; i < types.size(); ++i) {
    if (roles[i].empty()) continue;
    Shape shape = types[i].shape();
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::string& role = roles[i][axis];
      if (role.empty()) continue;
      const bool needs_no_prefix = axis == 0 || counts[role] == 1;
      shape[axis] = Dim(Symbol{needs_no_prefix ? role : symbols.claim(to_identifier(names[i] + "_" + role, "input_"))});
    }
    named[i] = {types[i].dtype(), shape};
  }
  shapes.take_names_as_hints(named);
  Exprs inputs;
  for (std::size_t i = 0; i < named.size(); ++i)
    inputs.push_back(builder.use(&shapes.add_input(builder.program(), names[i], named[i])));
  return inputs;
}

}  // namespace graphmill
