#pragma once

#include <cstdint>
#include <functional>

namespace graphmill {

/// Calls `work` for each of [0, count), on all cores and roughly in order. An exception reaches the caller.
void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& work);

}  // namespace graphmill
