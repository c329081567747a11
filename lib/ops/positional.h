#pragma once

#include "ir/op_def.h"

// Ops whose elements depend on where they lie.
namespace graphmill::ops {

/// (x, k?) with `upper`: keeps the triangle of each matrix that starts `k` diagonals above the main one.
extern const OpDef trilu;
/// (indices, depth, on_value, off_value) with `axis`, which is the new one. A negative index counts from the end, and
/// one that is out of range turns nothing on.
extern const OpDef one_hot;
/// (x, lengths) with `batch_axis` and `time_axis`: reverses the first `lengths` steps of each sequence.
extern const OpDef reverse_sequence;

void add_positional_ops(OpTable& table);

}  // namespace graphmill::ops
