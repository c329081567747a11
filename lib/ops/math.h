#pragma once

#include "ir/op_def.h"

// Element-wise functions of one operand, `x`.
namespace graphmill::ops {

extern const OpDef identity;
/// `dtype`; `saturate` clamps to the finite range of the new type. Floats are truncated on their way to an integer.
extern const OpDef cast;
/// The same bits as a `dtype` of the same width.
extern const OpDef bitcast;

extern const OpDef abs, neg, sign, square;
/// `round` takes ties to even.
extern const OpDef floor, ceil, round;
extern const OpDef sqrt, rsqrt, inverse, exp, log, erf;
extern const OpDef sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh, atanh;
extern const OpDef is_nan, is_inf;

void add_math_ops(OpTable& table);

}  // namespace graphmill::ops
