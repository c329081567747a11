#include "support/parallel.h"

#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <map>
#include <mutex>

namespace graphmill {

void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& work) {
  if (count <= 1) {  // starting the threads takes longer than a small job
    if (count == 1) work(0);
    return;
  }
  // Taking turns keeps the threads near each other in the files, which suits read-ahead.
  std::atomic<std::int64_t> next = 0;
  std::mutex mutex;
  std::map<std::int64_t, std::exception_ptr> errors;
  const auto take_turns = [&](int) {
    for (std::int64_t i = next++; i < count; i = next++) {
      try {
        work(i);
      } catch (...) {
        next = count;
        const std::scoped_lock lock(mutex);
        errors[i] = std::current_exception();
      }
    }
  };
  tbb::this_task_arena::isolate([&] { tbb::parallel_for(0, tbb::this_task_arena::max_concurrency(), take_turns); });
  if (!errors.empty()) std::rethrow_exception(errors.begin()->second);
}

void parallel_stretches(std::int64_t count, const std::function<void(std::int64_t, std::int64_t)>& work,
                        std::int64_t grain) {
  grain = std::max<std::int64_t>(grain, 1);
  parallel_for((count + grain - 1) / grain,
               [&](std::int64_t i) { work(i * grain, std::min(grain, count - i * grain)); });
}

void parallel_rounds(std::int64_t count, const Progress& progress, std::string_view activity,
                     const std::function<void(std::int64_t)>& work) {
  // Each job may take much memory, and can use the other cores by itself.
  const std::int64_t round = std::min<std::int64_t>(2 * core_count(), 16);
  for (std::int64_t first = 0; first < count; first += round) {
    progress(first, count, activity);
    parallel_for(std::min(round, count - first), [&](std::int64_t i) { work(first + i); });
  }
}

std::int64_t core_count() {
  static const std::int64_t count = tbb::info::default_concurrency();
  return count;
}

}  // namespace graphmill
