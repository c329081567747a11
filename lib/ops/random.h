#pragma once

#include "ir/op_def.h"

// Random numbers. Each op is (shape), with a float `dtype` and a `seed`, which is -1 for none.
namespace graphmill::ops {

/// With `low` and `high`.
extern const OpDef random_uniform;
/// With `mean` and `stddev`.
extern const OpDef random_normal;

/// An op's attributes for a run after so many earlier ones. A seed differs for each, so that the iterations of a loop
/// draw different numbers.
Attributes reseeded(const Op& op, int64_t earlier_runs);

void add_random_ops(OpTable& table);

}  // namespace graphmill::ops
