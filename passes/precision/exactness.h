#pragma once

#include "passes/precision/magnitudes.h"
#include "passes/precision/retype.h"
#include "rewrite/ranges.h"
#include "support/hash_map.h"

namespace graphmill::precision {

/// The values that depend on the result of a layer. They are approximate whatever is done to them afterwards.
using Learned = HashSet<const Value*>;
Learned learned_values(const Program& program);

/// What is known of a program's values.
struct Facts {
  Ranges ranges;
  Learned learned;
  Measurements measured;
};

/// Keeps the arithmetic in which a rounding error would grow into another result: that which leads to an index, a
/// rounding, a comparison, a phase, a logarithm or the next iteration of a loop.
void keep_exact_arithmetic(const Program& program, const Facts& facts, Reasons& kept);

/// Keeps both a `quantize` and its `dequantize` if one is kept, since their scales must round alike.
void keep_quantised_pairs(const Program& program, Reasons& kept);

}  // namespace graphmill::precision
