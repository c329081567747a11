#pragma once

#include "ir/op_def.h"

// Ops that make tensors, or give their elements another shape.
namespace graphmill::ops {

/// (x): an int64 vector.
extern const OpDef shape;
/// (x, shape): one size may be -1. With `copy_zeros`, a 0 stands for the size that `x` has on that axis.
extern const OpDef reshape;
/// (x, axes?) and (x, axes).
extern const OpDef squeeze, expand_dims;
/// (shape, value), with the element type of `value`.
extern const OpDef fill;
/// (start, end, step)
extern const OpDef range_1d;
/// (x, shape): both broadcast, so a 1 in `shape` keeps the size that `x` has.
extern const OpDef broadcast_to;
/// (x, reps)
extern const OpDef tile;

void add_shaping_ops(OpTable& table);

}  // namespace graphmill::ops
