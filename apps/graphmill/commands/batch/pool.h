#pragma once

#include <sys/types.h>

#include <cstdio>
#include <map>
#include <memory>

#include "apps/graphmill/commands/batch/job.h"
#include "apps/graphmill/commands/signals.h"
#include "support/stopwatch.h"

namespace graphmill::batch {

/// Jobs that are running, each in a fork of this process, which must have no other thread.
class Pool {
 public:
  Pool();

  std::size_t size() const { return running_.size(); }
  void start(Outcome& outcome, const std::function<ExitStatus()>& work);
  /// Fills in the outcome of the next job to end. If the batch is interrupted, it stops the jobs and does not return.
  const Outcome& finish_one();

 private:
  struct Process {
    Outcome* outcome;
    std::unique_ptr<std::FILE, int (*)(std::FILE*)> log;
    Stopwatch stopwatch;
  };

  [[noreturn]] void stop_all(int signal);

  HeldSignals signals_{SIGCHLD};
  std::map<pid_t, Process> running_;
};

}  // namespace graphmill::batch
