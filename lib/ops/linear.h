#pragma once

#include "ir/op_def.h"

// Matrix products.
namespace graphmill::ops {

/// (x, y) with `transpose_x` and `transpose_y`, as numpy's.
extern const OpDef matmul;
/// (x, weight, bias?): `weight` is [outputs, inputs].
extern const OpDef linear;
/// (query, key, value, attn_mask?), each [..., heads, sequence, size], with `scale` (0: 1 / sqrt(size)) and
/// `is_causal` (a query sees the keys up to its own position). The mask is added, or if bool says what to keep. Keys
/// and values may have fewer heads, each serving a run of the query's.
extern const OpDef scaled_dot_product_attention;

void add_linear_ops(OpTable& table);

}  // namespace graphmill::ops
