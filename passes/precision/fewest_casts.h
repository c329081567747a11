#pragma once

#include <vector>

#include "ir/op.h"
#include "support/hash_map.h"

namespace graphmill::precision {

using OpSet = HashSet<const Op*>;

/// Those of the `candidates` that should leave the type `from`. All do that compute or hold a weight. Each connected
/// group of the others, which only move data, goes with the side that costs fewer casts.
OpSet with_fewest_casts(const std::vector<const Op*>& candidates, DType from);

}  // namespace graphmill::precision
