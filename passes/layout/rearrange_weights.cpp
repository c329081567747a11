#include "ops/algebra.h"
#include "ops/layout.h"
#include "ops/quantisation.h"
#include "passes/common/graph.h"
#include "passes/layout/relayout.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

bool rearranges(const Op* op) { return is_view(op) || op->is(ops::transpose); }

/// Where an axis of the operand is in the result. A view must leave it whole.
std::optional<int64_t> new_place(const Op& op, int64_t axis) {
  if (op.is(ops::transpose)) return ops::inverse_permutation(ops::permutation(op))[axis];
  const Shape& result = op.result().shape();
  for (const int64_t place : iota(0, std::ssize(result))) {
    const bool starts_alike = product(sublist(result, 0, place)) == product(sublist(op.shape(), 0, axis));
    if (starts_alike && result[place] == op.shape()[axis]) return place;
  }
  return std::nullopt;
}

Exprs before_widening(Match& match) {
  constexpr int64_t most_elements_to_store_twice = 1024;
  const Expr weight = match["weight"];
  const Op& widening = *weight->producer();
  if (!is_weight(*weight) || !match->result().type().is_fixed()) return {};
  const bool stays = weight->is_block_output() || !std::ranges::all_of(weight->users(), rearranges);
  if (stays && widening.constant().size() > most_elements_to_store_twice) return {};
  Attributes attributes = widening.attributes();
  const auto has_several = [&](std::string_view name) {
    return widening.has(name) && widening.constant(name).size() > 1;
  };
  if (widening.is(ops::dequantize) && (has_several("scale") || has_several("zero_point"))) {
    const std::optional<int64_t> axis = new_place(*match, widening.axis());
    if (!axis) return {};
    attributes = updated(attributes, {{"axis", *axis}});
  }
  Exprs operands = match.use(widening.operands());
  operands[0] = match->is(ops::transpose) ? transposed(operands[0], ops::permutation(*match))
                                          : reshaped(operands[0], match->result().shape());
  return match.build_all(widening.def(), operands, attributes);
}

}  // namespace

/// transpose(dequantize(w, scale))  =>  dequantize(transpose(w), scale), where the transpose of a constant folds
Pass rearrange_weights() {
  const std::string weight = "weight: (dequantize*() | cast*())";
  return rewrite("rearrange_weights", "Stores a quantised or narrow weight in the shape and order in which it is read.",
                 {{{fmt::format("transpose({}) | {}", weight, view_of(weight))}, before_widening}});
}

}  // namespace graphmill::passes
