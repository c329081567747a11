#pragma once

#include "ir/op_def.h"

// Ops that combine the elements along axes.
namespace graphmill::ops {

/// (x, axes?) with `keep_dims`. Absent axes are all of them, and an empty list is none.
extern const OpDef reduce_sum, reduce_prod, reduce_max, reduce_min, reduce_mean, reduce_sum_square, reduce_l1_norm,
    reduce_l2_norm, reduce_log_sum, reduce_log_sum_exp;
/// (x) with `axis`, `keep_dims` and `select_last`, which picks among equals. The result is int64.
extern const OpDef reduce_argmax, reduce_argmin;
/// (x, axis) with `exclusive` and `reverse`.
extern const OpDef cumsum, cumprod;
/// (x, k) with `axis` and `ascending`: sorted values, and their int64 indices. Equals keep their order.
extern const OpDef topk;

void add_reduction_ops(OpTable& table);

}  // namespace graphmill::ops
