#pragma once

#include "ir/op_def.h"

// Moving the places within blocks of a tensor to its batch and back, which is how TensorFlow dilates a window.
namespace graphmill::ops {

/// (x) with `block_shape`, which has an entry for each axis but the first, and divides it. The place within a block
/// comes before the batch in the new first axis.
extern const OpDef space_to_batch, batch_to_space;

void add_batch_block_ops(OpTable& table);

}  // namespace graphmill::ops
