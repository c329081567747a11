#include "support/parallel.h"

#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <atomic>

namespace graphmill {

void parallel_for(std::int64_t count, const std::function<void(std::int64_t)>& work) {
  if (count <= 1) {  // starting the threads takes longer than a small job
    if (count == 1) work(0);
    return;
  }
  // Taking turns keeps the threads near each other in the files, which suits read-ahead.
  std::atomic<std::int64_t> next = 0;
  tbb::this_task_arena::isolate([&] {
    tbb::parallel_for(0, tbb::this_task_arena::max_concurrency(), [&](int) {
      for (std::int64_t i = next++; i < count && !tbb::is_current_task_group_canceling(); i = next++) work(i);
    });
  });
}

}  // namespace graphmill
