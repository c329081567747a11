#pragma once

#include <functional>

#include "support/lists.h"

namespace graphmill {

/// The nodes [0, count) in their own order, except that a node's `producers` are moved ahead of it. `on_cycle` hears of
/// an edge that closes a cycle; if it returns, that edge is ignored. Takes linear time, and does not recurse.
Ints topological_order(int64_t count, const std::function<Ints(int64_t node)>& producers,
                       const std::function<void(int64_t reader, int64_t producer)>& on_cycle);

}  // namespace graphmill
