#pragma once

#include "ir/op_def.h"

// Sums of products, in Einstein's notation.
namespace graphmill::ops {

/// (values...) with `equation`, as numpy's.
extern const OpDef einsum;

void add_einsum_ops(OpTable& table);

}  // namespace graphmill::ops
