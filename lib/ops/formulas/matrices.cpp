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

/// Jacobi's method turns each pair of rows in turn until all are orthogonal. Their lengths are then the values.
Expr singular_values(const Expr& x) {
  constexpr int64_t sweeps = 12;  // convergence is quadratic
  Builder& builder = x.builder();
  const Expr wide =
      cast_to(x.dim(-2).value() <= x.dim(-1).value() ? x : moved_axis(x, -1, -2), coordinate_type(x.dtype()));
  const int64_t count = wide.dim(-2).value();
  const Expr rows = positions_along(wide, -2);
  const auto dot = [](const Expr& a, const Expr& b) { return reduced(ops::reduce_sum, a * b, {-1}); };
  const auto step = [&](const Exprs& state) {
    const Expr i = ops::mod(ops::floor_div(state[0], count), count);
    const Expr j = ops::mod(state[0], count);
    const Expr a = gathered(state[1], unsqueezed(i, {0}), -2);
    const Expr b = gathered(state[1], unsqueezed(j, {0}), -2);
    const Expr overlap = dot(a, b);
    const Expr angle =
        ops::select((i < j) & ops::not_equal(overlap, 0), ops::atan(overlap * 2 / (dot(b, b) - dot(a, a))) / 2, 0);
    const Expr rest = ops::select(ops::equal(rows, j), ops::sin(angle) * a + ops::cos(angle) * b, state[1]);
    return Exprs{builder.scalar(1, DType::Bool),
                 ops::select(ops::equal(rows, i), ops::cos(angle) * a - ops::sin(angle) * b, rest)};
  };
  const Expr turned =
      builder.build_all(ops::for_loop, {size_value(builder, Dim(count) * count * sweeps), {}, wide}, {}, {step})[0];
  return cast_to(reduced(ops::reduce_l2_norm, turned, {-1}, false), x.dtype());
}

}  // namespace graphmill::formulas
