#pragma once

#include "ir/op_def.h"

// Arithmetic on 8-bit integers, as dynamically quantised models do it.
namespace graphmill::ops {

/// (x): uint8 values, with the scale and zero point that make them span the range of `x` and 0.
extern const OpDef dynamic_quantize;
/// (x, y, x_zero_point?, y_zero_point?): the int32 product of the two less their zero points. One that is a vector is
/// for the rows of `x` or the columns of `y`.
extern const OpDef integer_matmul;

/// x - zero_point as float32, in the form that keeps a weight compressed. A vector lies along `axis`.
Expr centred(const Expr& x, const Expr& zero_point, int64_t axis);
/// The exact int32 result of `product`, which sums in float32 `depth` products of a `centred` x with a centred weight.
Expr exactly(const std::function<Expr(const Expr& x)>& product, const Expr& x, const Dim& depth);

void add_integer_ops(OpTable& table);

}  // namespace graphmill::ops
