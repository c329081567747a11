#pragma once

#include "ir/op_def.h"

// Rotary position embeddings.
namespace graphmill::ops {

/// (x, cos, sin): turns pairs among the leading elements of each head of `x`, [batch, heads, sequence, size]. `cos` and
/// `sin` are [batch or 1, sequence, pairs]. A pair is neighbours if `interleaved`, and else `pairs` apart.
extern const OpDef rotary_embedding;

void add_rotary_ops(OpTable& table);

}  // namespace graphmill::ops
