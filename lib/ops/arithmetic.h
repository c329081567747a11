#pragma once

#include "ir/op_def.h"

// Element-wise functions of `x` and `y`, which broadcast and have one element type. Integers wrap.
namespace graphmill::ops {

extern const OpDef add, sub, mul, real_div, pow;
/// `floor_div` rounds down, and `mod` has the divisor's sign.
extern const OpDef floor_div, mod;
/// `trunc_div` rounds toward zero, and `trunc_mod` has the dividend's sign.
extern const OpDef trunc_div, trunc_mod;
/// NaN wins.
extern const OpDef maximum, minimum;
/// (x, alpha?, beta?): min(max(x, alpha), beta), where each bound is one value.
extern const OpDef clip;

void add_arithmetic_ops(OpTable& table);

}  // namespace graphmill::ops
