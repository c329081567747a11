#pragma once

#include "ir/op_def.h"

// Ops that read or write by index, with ONNX's meanings. A negative index counts from the end.
namespace graphmill::ops {

/// (x, indices) with `axis`. In `gather_along_axis`, the other axes of `indices` may be shorter than those of `x`.
extern const OpDef gather, gather_along_axis;
/// (x, indices) with `batch_dims`.
extern const OpDef gather_nd;
/// (x, indices, updates) with `mode`: update, add, mul, max or min. The first has an `axis`.
extern const OpDef scatter_along_axis, scatter_nd;
/// (x, update, begin, end): `x` with a slice replaced. The bounds have an entry for each axis, lie within it, and take
/// just the shape of `update`.
extern const OpDef slice_update;
/// (x): int64 [count, rank].
extern const OpDef non_zero;

void add_indexing_ops(OpTable& table);

}  // namespace graphmill::ops
