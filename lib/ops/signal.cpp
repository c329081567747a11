#include "ops/signal.h"

#include <bit>
#include <numbers>

#include "ops/coordinates.h"
#include "ops/define.h"
#include "ops/layout.h"
#include "ops/linear.h"

namespace graphmill::ops {
namespace {

bool gives_half(const Op& op) { return op.flag("onesided") && !op.flag("inverse"); }
bool takes_half(const Op& op) { return op.flag("onesided") && op.flag("inverse"); }

Dim signal_length(const Op& op) {
  if (op.has("length")) return op.elements("length")[0];
  return takes_half(op) ? (op.shape()[op.axis()] - 1) * 2 : op.shape()[op.axis()];
}

Shape transformed_shape(const Op& op) {
  expect_single(op, "length");
  require(op.axis() < op.rank() - 1, "cannot transform along the last axis, which holds the parts of a number");
  const Dim& parts = op.shape().back();
  require(!surely_differ(parts, 1) || !surely_differ(parts, 2), "the last axis of {} must have 1 or 2 elements",
          op.type());
  const Dim length = signal_length(op);
  require(!surely_at_most(length, 0), "the length must be positive, not {}", length);
  Shape sizes = op.shape();
  sizes[op.axis()] = gives_half(op) ? length / 2 + 1 : length;
  sizes.back() = takes_half(op) ? 1 : 2;
  return sizes;
}

Expr dft_by_matrices(Rewriter& op) {
  const int64_t axis = op->axis();
  const DType wide = coordinate_type(op->dtype());
  const Expr length = op["length"] ? scalar_as(op["length"], DType::Int64) : size_value(op, signal_length(*op));
  const Expr half = floor_div(length, 2) + 1;
  Expr x = op["x"];
  if (op["length"]) x = slice_by_index(x, Ints{0}, unsqueezed(takes_half(*op) ? half : length, {0}), Ints{axis});
  const Expr from = unsqueezed(positions(op, x.dim(axis)), {1});

  // Whole turns are dropped while the numbers are exact.
  const Expr phase = mod(from * positions_below(gives_half(*op) ? half : length), length);
  const Expr angles =
      cast_to(phase, wide) * ((op->flag("inverse") ? 2 : -2) * std::numbers::pi / cast_to(length, wide));
  Expr scale = op->flag("inverse") ? 1 / cast_to(length, wide) : Expr();
  // Most frequencies of a half stand for their mirror images too.
  if (takes_half(*op)) scale = select(equal(mod(from * 2, length), 0), scale, scale * 2);
  const Expr cosines = cast_to(affine(cos(angles), scale, {}), x.dtype());
  const Expr sines = cast_to(affine(sin(angles), scale, {}), x.dtype());

  const Exprs parts =
      map(iota(0, x.dim(-1).value()), [&](int64_t i) { return moved_axis(gathered(x, i, -1), axis, -1); });
  Exprs result = matmul(parts[0], cosines);
  if (parts.size() == 2) result[0] = result[0] - matmul(parts[1], sines);
  if (!takes_half(*op)) {
    result.push_back(matmul(parts[0], sines));
    if (parts.size() == 2) result[1] = result[1] + matmul(parts[1], cosines);
  }
  return moved_axis(stacked(result, -1), -2, axis);
}

/// exp(2 pi i * turns(k)) for each k below `count`, as [count, 2].
Expr rotations(const Expr& like, int64_t count, const std::function<double(int64_t)>& turns) {
  Reals parts;
  for (int64_t k = 0; k < count; ++k) {
    const double angle = 2 * std::numbers::pi * turns(k);
    parts.insert(parts.end(), {std::cos(angle), std::sin(angle)});
  }
  return like.builder().constant(Tensor::of({count, 2}, parts).cast(like.dtype()));
}

Expr conjugate(const Expr& x) { return x * Tensor::vector(Reals{1, -1}).cast(x.dtype()); }

Expr complex_product(const Expr& a, const Expr& b) {
  const Exprs x = chunks(a, -1, 2);
  const Exprs y = chunks(b, -1, 2);
  return concatenated({x[0] * y[0] - x[1] * y[1], x[0] * y[1] + x[1] * y[0]}, -1);
}

/// Cooley and Tukey: a signal [batch, rows * columns, 2] is transformed by its columns, and then by its rows.
Expr dft_by_factors(const Expr& x, int64_t rows, bool is_inverse) {
  const int64_t length = x.dim(1).value();
  const int64_t columns = length / rows;
  const Expr twiddles = rotations(x, length, [&](int64_t k) {
    const int64_t row = k / columns;
    return static_cast<double>(row * (k % columns)) / static_cast<double>(is_inverse ? length : -length);
  });
  Expr y = dft({reshaped(x, {x.dim(0), rows, columns, 2})}, {{"axis", 1}, {"inverse", is_inverse}});
  y = dft({complex_product(y, reshaped(twiddles, {rows, columns, 2}))}, {{"axis", 2}, {"inverse", is_inverse}});
  return reshaped(transposed(y, {0, 2, 1, 3}), x.shape());
}

/// Bluestein: at any length, the transform is a convolution with a chirp, which transforms of a handier length give.
Expr dft_by_chirp(const Expr& x, bool is_inverse) {
  const int64_t length = x.dim(1).value();
  const auto wide = static_cast<int64_t>(std::bit_ceil(static_cast<std::uint64_t>(2 * length)));
  const auto turns = [&](int64_t k) {
    return static_cast<double>(k * k % (2 * length)) / static_cast<double>(is_inverse ? 2 * length : -2 * length);
  };
  const Expr chirp = rotations(x, length, turns);
  const Expr filter = rotations(x, wide, [&](int64_t k) { return -turns(std::min(k, wide - k)); });
  const Expr spectrum = dft(padded(complex_product(x, chirp), {0, 0}, {wide - length, 0}));
  const Expr sums = dft({complex_product(spectrum, dft(filter))}, {{"inverse", true}});
  const Expr y = complex_product(sliced(sums, 1, 0, length), chirp);
  return is_inverse ? y / length : y;
}

Expr dft_by_shorter_ones(Rewriter& op, int64_t length) {
  constexpr int64_t longest = 1 << 24;
  require(length <= longest, "cannot transform more than {} samples at once; cut the signal into frames", longest);
  const int64_t half = length / 2 + 1;
  const int64_t taken = takes_half(*op) ? half : length;
  const Expr given = moved_axis(op["x"], op->axis(), -2);
  const Shape batch = sublist(given.shape(), 0, -2);
  Expr x = padded(given, {0, 0}, {taken - given.dim(-2), 2 - given.dim(-1)});
  x = reshaped(x, {product(batch), taken, 2});
  if (takes_half(*op)) x = concatenated({x, conjugate(sliced(x, 1, length - half, 0, -1))}, 1);

  auto rows = static_cast<int64_t>(std::sqrt(length));
  while (length % rows != 0) --rows;
  Expr y = rows > 1 ? dft_by_factors(x, rows, op->flag("inverse")) : dft_by_chirp(x, op->flag("inverse"));
  if (gives_half(*op)) y = sliced(y, 1, 0, half);
  if (takes_half(*op)) y = sliced(y, 2, 0, 1);
  return moved_axis(reshaped(y, joined(batch, sublist(y.shape(), 1))), -2, op->axis());
}

/// A matrix grows with the square of the length.
Expr decomposed_dft(Rewriter& op) {
  constexpr int64_t longest_by_matrices = 1024;
  const Dim length = signal_length(*op);
  const bool is_long = length.is_constant() && length.value() > longest_by_matrices;
  return is_long ? dft_by_shorter_ones(op, length.value()) : dft_by_matrices(op);
}

}  // namespace

const OpDef dft{
    .name = "dft",
    .operands = {data("x"), maybe(indices("length"))},
    .attributes = {{"axis", -2}, {"inverse", false}, {"onesided", false}},
    .accepts = Accepts::Floats,
    .infer = shaped(transformed_shape),
    .decompose = decomposed_dft,
};

void add_signal_ops(OpTable& table) { table.add("signal", {dft}); }

}  // namespace graphmill::ops
