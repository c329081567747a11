#include "ops/algebra.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "passes/common/graph.h"
#include "passes/layout/relayout.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

/// If the last axes of `shape` make rows of this `width`, and `perm` moves no others: what it does to those.
Ints within_rows(const Ints& perm, const Shape& shape, const Dim& width) {
  int64_t first = 0;
  while (first < std::ssize(perm) && perm[first] == first && product(sublist(shape, first)) != width) ++first;
  if (!is_fixed(sublist(shape, first)) || product(sublist(shape, first)) != width) return {};
  return map(sublist(perm, first), [&](int64_t axis) { return axis - first; });
}

/// Takes one axis of `x` as several with these `sizes`, and transposes those.
Expr with_axis_reordered(const Expr& x, int64_t axis, const Shape& sizes, const Ints& perm) {
  const Expr split = reshaped(x, joined(joined(sublist(x.shape(), 0, axis), sizes), sublist(x.shape(), axis + 1)));
  Ints whole = iota(0, split.rank());
  for (std::size_t i = 0; i < perm.size(); ++i) whole[axis + i] = axis + perm[i];
  return reshaped(transposed(split, whole), x.shape());
}

Expr with_reordered_columns(Match& match) {
  const Expr matrix = match["w"];
  if (matrix.rank() != 2 || !is_weight(*matrix) || (match->is(ops::matmul) && match->flag("transpose_x"))) return {};
  const Chain rows(*match->operand(0), ignores_order);
  const Op* flatten = rows.source->producer();
  if (!is_view(flatten)) return {};
  const Op* turn = flatten->operand(0)->producer();
  if (!turn || !turn->is(ops::transpose) || !turn->result().has_one_use() || flatten->result().rank() == 0) return {};
  const Shape& turned = turn->result().shape();
  const Ints back =
      within_rows(ops::inverse_permutation(ops::permutation(*turn)), turned, flatten->result().shape().back());
  if (back.empty()) return {};

  const bool has_outputs_first = match->is(ops::linear) || match->flag("transpose_y");
  const Expr weight = has_outputs_first ? matrix : transposed(matrix, {1, 0});
  const Expr reordered = with_axis_reordered(weight, 1, sublist(turned, -std::ssize(back)), back);
  const Expr x = rows.applied_to(viewed(match.use(turn->operand(0)), flatten->result().shape()));
  match.set_origin(match->shared_origin());
  return match->is(ops::linear) ? ops::linear(x, reordered, match["bias"])
                                : ops::matmul({x, reordered}, {{"transpose_y", true}});
}

Expr with_reordered_rows(Match& match) {
  const Chain rows(*match["rows"], [](const Op& op) { return op.result().has_one_use() && ignores_order(op); });
  const Op* layer = rows.source->producer();
  if (!layer || !layer->is(ops::linear) || !rows.source->has_one_use()) return {};
  if (!layer->is_constant("weight") || !layer->is_constant("bias")) return {};
  const Ints perm = within_rows(ops::permutation(*match), match->shape(), rows.source->shape().back());
  if (perm.empty()) return {};
  const auto reordered = [&](std::string_view name) {
    const Expr x = match.use(layer->operand(name));
    return x ? with_axis_reordered(x, 0, sublist(match->shape(), -std::ssize(perm)), perm) : x;
  };
  match.set_origin(layer->shared_origin());
  const Expr y = ops::linear(match.use(layer->operand(0)), reordered("weight"), reordered("bias"));
  return viewed(rows.applied_to(y), match->result().shape());
}

}  // namespace

/// linear(reshape(transpose(image), [batch, -1]), w)  =>  linear(reshape(image, [batch, -1]), w with its columns moved)
/// transpose(reshape(linear(x, w), an image's shape))  =>  reshape(linear(x, w with its rows moved))
Pass fuse_flatten_linear() {
  return rewrite("fuse_flatten_linear",
                 "Folds the transpose of an image into the weight of a linear layer that reads or gives it flattened.",
                 {{"linear(_, w, bias) | matmul(_, w)", with_reordered_columns},
                  {"transpose(reshape(rows))", with_reordered_rows}});
}

}  // namespace graphmill::passes
