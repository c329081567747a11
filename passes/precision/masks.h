#pragma once

#include "pipeline/pass.h"
#include "support/hash_map.h"

namespace graphmill::precision {

/// Values that hold a mask's finite fill. They are large, but only a softmax reads them, to which they mean "nothing".
using Fills = HashSet<const Value*>;

/// Rewrites the masks in front of each softmax so that float16 can hold them, and no infinity reaches it. Each row that
/// has a visible key keeps its result, and a row that has none is finite.
Fills make_masks_finite(Program& program, const Context& context);

}  // namespace graphmill::precision
