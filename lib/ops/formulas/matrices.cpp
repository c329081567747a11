#include "ops/formulas/matrices.h"

#include "ops/control.h"
#include "ops/coordinates.h"
#include "ops/reduction.h"

namespace graphmill::formulas {

/// Gauss-Jordan elimination on `x` with the identity beside it, which takes the largest pivot of each column in turn.
Expr matrix_inverse(const Expr& x) {
  require(x.rank() >= 2 && !surely_differ(x.dim(-1), x.dim(-2)), "needs square matrices, not {}", x.type());
  Builder& builder = x.builder();
  const DType wide = coordinate_type(x.dtype());
  const Expr rows = positions_along(x, -2);
  const Expr identity = expanded(cast_to(ops::equal(rows, positions_along(x, -1)), wide), x.shape());
  const auto step = [&](const Exprs& state) {
    const Expr k = state[0];
    const Expr matrix = state[1];
    const auto at_k = [&](const Expr& of, int64_t axis) { return gathered(of, unsqueezed(k, {0}), axis); };
    const Expr sizes = ops::select(rows >= k, ops::abs(at_k(matrix, -1)), -1);
    const Expr is_pivot = ops::equal(rows, ops::reduce_argmax({sizes}, {{"axis", -2}, {"keep_dims", true}}));
    const Expr pivot_row = reduced(ops::reduce_sum, ops::select(is_pivot, matrix, 0), {-2});
    const Expr unit_row = pivot_row / at_k(pivot_row, -1);
    const Expr swapped = ops::select(is_pivot, at_k(matrix, -2), matrix);
    return Exprs{builder.scalar(1, DType::Bool),
                 ops::select(ops::equal(rows, k), unit_row, swapped - at_k(swapped, -1) * unit_row)};
  };
  const Expr both = concatenated({cast_to(x, wide), identity}, -1);
  const Expr solved = builder.build_all(ops::for_loop, {size_value(builder, x.dim(-1)), {}, both}, {}, {step})[0];
  return cast_to(sliced(solved, -1, x.dim(-1), to_the_end), x.dtype());
}

}  // namespace graphmill::formulas
