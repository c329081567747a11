#include "ops/algebra.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "passes/common/graph.h"
#include "passes/layout/relayout.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

Expr with_reordered_columns(Match& match) {
  const Expr matrix = match["w"];
  if (matrix.rank() != 2 || !is_weight(*matrix) || (match->is(ops::matmul) && match->flag("transpose_x"))) return {};
  const Chain rows(*match->operand(0), ignores_order);
  const Op* flatten = rows.source->producer();
  if (!is_view(flatten)) return {};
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
  const Expr x = rows.applied_to(viewed(match.use(turn->operand(0)), flatten->result().shape()));
  match.set_origin(match->shared_origin());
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
