#pragma once

#include "passes/precision/magnitudes.h"
#include "passes/precision/retype.h"
#include "support/hash_map.h"

namespace graphmill::precision {

/// The values that depend on the result of a layer. They are approximate whatever is done to them afterwards.
using Learned = HashSet<const Value*>;
Learned learned_values(const Program& program);

/// Keeps the arithmetic in which a rounding error would grow into another result: that which leads to an index, a
/// rounding, a comparison, a phase, a logarithm or the next iteration of a loop.
void keep_exact_arithmetic(const Program& program, const Learned& learned, const Measurements& measured, Reasons& kept);

}  // namespace graphmill::precision
