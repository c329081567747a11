#pragma once

#include "ir/op_def.h"

// Element-wise comparisons, and operations on truth values and bits.
namespace graphmill::ops {

extern const OpDef equal, not_equal, less, less_equal, greater, greater_equal;
extern const OpDef logical_not, logical_and, logical_or, logical_xor;
extern const OpDef bitwise_not, bitwise_and, bitwise_or, bitwise_xor, shift_left, shift_right;
/// (cond, a, b), all of which broadcast.
extern const OpDef select;

void add_logic_ops(OpTable& table);

}  // namespace graphmill::ops
