#pragma once

#include <condition_variable>
#include <deque>
#include <future>
#include <map>
#include <mutex>

#include "batch/job.h"

namespace graphmill::batch {

/// Jobs that are running, each in a process of its own, for which a thread waits.
class Pool {
 public:
  /// See `Options::worker`.
  Pool(Texts worker, Path folder) : worker_(std::move(worker)), folder_(std::move(folder)) {}

  std::size_t size() const { return running_.size(); }
  void start(Outcome& outcome);
  /// Waits for the next job to end, and gives its outcome.
  const Outcome& finish_one();

 private:
  Texts worker_;
  Path folder_;
  std::mutex mutex_;
  std::condition_variable has_ended_;
  std::deque<Outcome*> ended_;
  std::map<Outcome*, std::future<void>> running_;  // last, so that its threads end before the rest does
};

}  // namespace graphmill::batch
