#include "ops/algebra.h"
#include "ops/layout.h"
#include "passes/common/graph.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

Exprs split_of_two_axes(Match& match) {
  const int64_t axis = match->axis();
  const Shape& shape = match->shape();
  if (axis + 1 == match->rank() || match->result_count() < 2) return {};
  const Shape part = joined(sublist(shape, 0, axis), sublist(shape, axis + 1));
  for (const Value* result : match->results()) {
    const Op* reader = result->has_one_use() ? result->first_use()->user() : nullptr;
    if (result->shape()[axis] != 1 || !is_view(reader) || reader->result().shape() != part) return {};
  }
  Shape merged = part;
  merged[axis] = shape[axis] * part[axis];
  const Ints sizes(match->result_count(), part[axis].value());
  const Exprs parts = ops::split.all({viewed(match["x"], merged), sizes}, {{"axis", axis}});
  return map(parts, [&](const Expr& squeezed_part) { return unsqueezed(squeezed_part, {axis}); });
}

}  // namespace

/// a, b = split(x: [2, 3, 4]); squeeze(a), squeeze(b)  =>  a, b = split(reshape(x, [6, 4]))
///
/// It leaves an expand_dims before each squeeze, for merge_consecutive_reshapes to cancel.
Pass merge_split_squeeze() {
  return rewrite("merge_split_squeeze", "Reshapes once before a split, instead of squeezing each of its parts.",
                 {{"split(x)", split_of_two_axes}});
}

}  // namespace graphmill::passes
