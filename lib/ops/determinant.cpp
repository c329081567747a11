#include "ops/determinant.h"

#include "ops/control.h"
#include "ops/coordinates.h"
#include "ops/define.h"
#include "ops/reduction.h"

namespace graphmill::ops {
namespace {

Shape batch_shape(const Op& op) {
  require(op.rank() >= 2 && !surely_differ(op.type().dim(-1), op.type().dim(-2)), "needs square matrices, not {}",
          op.type());
  return sublist(op.shape(), 0, -2);
}

/// Gaussian elimination, which takes the largest pivot of each column in turn.
Expr det_by_elimination(Rewriter& op) {
  const Expr x = op["x"];
  const Expr rows = positions_along(x, -2);
  const auto step = [&](const Exprs& state) {
    const Expr k = state[0];
    const Expr matrix = state[1];
    const auto at_k = [&](const Expr& of, int64_t axis) { return gathered(of, unsqueezed(k, {0}), axis); };
    const Expr sizes = select(rows >= k, abs(at_k(matrix, -1)), -1);
    const Expr largest = reduce_argmax({sizes}, {{"axis", -2}, {"keep_dims", true}});
    const Expr is_largest = equal(rows, largest);
    const Expr pivot_row = reduced(reduce_sum, select(is_largest, matrix, 0), {-2});
    const Expr pivot = at_k(pivot_row, -1);
    // Row k takes the place of the pivot's row, and is not read again.
    const Expr rest = select(is_largest, at_k(matrix, -2), matrix);
    const Expr factors = select(rows > k, at_k(rest, -1) / select(equal(pivot, 0), 1, pivot), 0);
    return Exprs{op.scalar(1, DType::Bool), rest - factors * pivot_row,
                 state[2] * select(equal(largest, k), pivot, -pivot)};
  };
  const Expr ones = full(op, joined(batch_shape(*op), {1, 1}), 1, x.dtype());
  return squeezed(op.build_all(for_loop, {size_value(op, x.dim(-1)), {}, x, ones}, {}, {step})[1], {-2, -1});
}

}  // namespace

const OpDef det{
    .name = "det",
    .operands = {data("x")},
    .accepts = Accepts::Floats,
    .infer = shaped(batch_shape),
    .decompose = det_by_elimination,
};

void add_determinant_ops(OpTable& table) { table.add("determinant", {det}); }

}  // namespace graphmill::ops
