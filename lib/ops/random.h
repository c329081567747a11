#pragma once

#include "ir/op_def.h"

// Random numbers. Each op is (shape), with a float `dtype` and a `seed`, which is -1 for none.
namespace graphmill::ops {

/// With `low` and `high`.
extern const OpDef random_uniform;
/// With `mean` and `stddev`.
extern const OpDef random_normal;

void add_random_ops(OpTable& table);

}  // namespace graphmill::ops
