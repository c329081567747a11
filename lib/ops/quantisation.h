#pragma once

#include "ir/op_def.h"

// Linear quantisation. `scale` and `zero_point` are single values, or vectors along `axis`; with a `block_size` they
// have the rank of `x`, and each serves that many neighbours along `axis`.
namespace graphmill::ops {

/// (x, scale, zero_point?) with `dtype` and `saturate`: round(x / scale) + zero_point.
extern const OpDef quantize;
/// (x, scale, zero_point?): (x - zero_point) * scale, in the type of `scale`. On constants it is a compressed weight.
extern const OpDef dequantize;

void add_quantisation_ops(OpTable& table);

}  // namespace graphmill::ops
