#include "ops/rotary.h"

#include "ops/algebra.h"
#include "ops/define.h"

namespace graphmill::ops {
namespace {

Shape rotated_shape(const Op& op) {
  expect_rank(op, "x", 4);
  expect_shape(op, "cos", {Dim::unknown(), op.shape()[2], Dim::unknown()});
  expect_shape(op, "sin", op.shape("cos"));
  const Shape& angles = op.shape("cos");
  require(!surely_differ(broadcast(op.shape()[0], angles[0]), op.shape()[0]) &&
              !surely_at_most(op.shape()[3] + 1, angles[2] * 2),
          "cos {} does not fit {}", angles, op.type());
  return op.shape();
}

Expr rotate_by_halves(Rewriter& op) {
  const Expr x = op["x"];
  const Expr cosines = unsqueezed(op["cos"], {1});
  const Expr sines = unsqueezed(op["sin"], {1});
  const Dim& pairs = cosines.dim(3);
  const bool interleaved = op->flag("interleaved");
  const Expr first = interleaved ? sliced(x, 3, 0, pairs * 2, 2) : sliced(x, 3, 0, pairs);
  const Expr second = interleaved ? sliced(x, 3, 1, pairs * 2, 2) : sliced(x, 3, pairs, pairs * 2);
  Exprs parts{first * cosines - second * sines, first * sines + second * cosines};
  if (interleaved) parts = reshaped(stacked(parts, 4), joined(sublist(x.shape(), 0, 3), {pairs * 2}));
  if (x.dim(3) != pairs * 2) parts.push_back(sliced(x, 3, pairs * 2, to_the_end));
  return concatenated(parts, 3);
}

}  // namespace

const OpDef rotary_embedding{
    .name = "rotary_embedding",
    .operands = {data("x"), data("cos"), data("sin")},
    .attributes = {{"interleaved", false}},
    .accepts = Accepts::Floats,
    .infer = shaped(rotated_shape),
    .decompose = rotate_by_halves,
};

void add_rotary_ops(OpTable& table) { table.add("rotary", {rotary_embedding}); }

}  // namespace graphmill::ops
