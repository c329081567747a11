#pragma once

#include "ir/op_def.h"

// Determinants.
namespace graphmill::ops {

/// (x), of the square matrices in its last two axes.
extern const OpDef det;

void add_determinant_ops(OpTable& table);

}  // namespace graphmill::ops
