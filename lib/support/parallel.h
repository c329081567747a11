#pragma once

#include <cstdint>
#include <functional>

#include "support/progress.h"

namespace graphmill {

/// Calls `work` for each of [0, count), on all cores and roughly in order. The caller gets the exception that a
/// plain loop would have met first.
void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& work);

/// The same for stretches of [0, count) that are `grain` long: by default, enough of a simple loop to be worth waking
/// a thread.
void parallel_stretches(std::int64_t count, const std::function<void(std::int64_t first, std::int64_t count)>& work,
                        std::int64_t grain = 1 << 16);

/// `parallel_for` of long jobs, such as whole runs of a model. It goes in rounds, and shows its progress between them.
void parallel_rounds(std::int64_t count, const Progress& progress, std::string_view activity,
                     const std::function<void(std::int64_t)>& work);

std::int64_t core_count();

}  // namespace graphmill
