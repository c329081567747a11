#include "ops/algebra.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/quantisation.h"
#include "passes/common/graph.h"
#include "passes/layout/relayout.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

/// Whether the op treats all elements of its first operand alike, so that it does not care about their order.
bool ignores_order(const Op& op) {
  const auto is_single = [](const Value* value) { return !value || (value->scalar() && value->rank() <= 1); };
  const bool is_pointwise = op.def().is_elementwise || op.is(ops::quantize) || op.is(ops::dequantize);
  return is_pointwise && !op.def().has_effects && std::ranges::all_of(sublist(op.operands(), 1), is_single);
}

Expr with_reordered_columns(Match& match) {
  constexpr std::size_t most_steps = 8;
  const Expr matrix = match["w"];
  if (matrix.rank() != 2 || !is_weight(*matrix) || (match->is(ops::matmul) && match->flag("transpose_x"))) return {};
  std::vector<const Op*> steps;
  const Op* flatten = match->operand(0)->producer();
  for (; !is_view(flatten); flatten = flatten->operand(0)->producer()) {
    if (!flatten || steps.size() == most_steps || !ignores_order(*flatten)) return {};
    steps.insert(steps.begin(), flatten);
  }
  const Op* turn = flatten->operand(0)->producer();
  if (!turn || !turn->is(ops::transpose) || !turn->result().has_one_use() || flatten->result().rank() == 0) return {};

  // A row must be the last axes of the transpose, among which is all that it moves.
  const Ints perm = ops::permutation(*turn);
  const Shape& turned = turn->result().shape();
  const Dim& width = flatten->result().shape().back();
  int64_t first = 0;
  while (first < std::ssize(perm) && perm[first] == first && product(sublist(turned, first)) != width) ++first;
  const Shape row = to_shape(fixed(sublist(turned, first)));
  if (product(row) != width) return {};

  const bool has_outputs_first = match->is(ops::linear) || match->flag("transpose_y");
  const Expr weight = has_outputs_first ? matrix : transposed(matrix, {1, 0});
  const Ints back = map(sublist(ops::inverse_permutation(perm), first), [&](int64_t axis) { return axis - first + 1; });
  const Expr reordered =
      reshaped(transposed(reshaped(weight, joined({weight.dim(0)}, row)), joined({0}, back)), weight.shape());
  Expr x = viewed(match.use(turn->operand(0)), flatten->result().shape());
  for (const Op* step : steps)
    x = match.build(step->def(), joined({x.get()}, sublist(step->operands(), 1)), step->attributes());
  return match->is(ops::linear) ? ops::linear(x, reordered, match["bias"])
                                : ops::matmul({x, reordered}, {{"transpose_y", true}});
}

}  // namespace

/// linear(reshape(transpose(image), [batch, -1]), w)  =>  linear(reshape(image, [batch, -1]), w with its columns moved)
Pass fuse_flatten_linear() {
  return rewrite("fuse_flatten_linear", "Folds the transpose before a flattening reshape into the weight that follows.",
                 {{"linear(_, w, bias) | matmul(_, w)", with_reordered_columns}});
}

}  // namespace graphmill::passes
