#include "ops/signal.h"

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

}  // namespace

const OpDef dft{
    .name = "dft",
    .operands = {data("x"), maybe(indices("length"))},
    .attributes = {{"axis", -2}, {"inverse", false}, {"onesided", false}},
    .accepts = Accepts::Floats,
    .infer = shaped(transformed_shape),
    .decompose = dft_by_matrices,
};

void add_signal_ops(OpTable& table) { table.add("signal", {dft}); }

}  // namespace graphmill::ops
