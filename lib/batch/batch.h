#pragma once

#include "batch/manifest.h"

namespace graphmill::batch {

struct Options {
  /// The words that start a job's process, such as `/usr/bin/graphmill batch-job`. A word `--set=SETTING` follows for
  /// each of the job's settings, which the program must give to `job_from` and `run_job`.
  Texts worker;
  std::size_t processes = 1;
  std::string shard = "1/1";
  bool fails_fast = false;
};

/// One shard of a manifest's jobs, the largest first.
class Batch {
 public:
  Batch(const Manifest& manifest, const Registry& registry, Options options);

  const std::vector<Job>& jobs() const { return jobs_; }
  bool would_skip(const Job& job) const;

  /// Runs the jobs that are not up to date, and tells `announce` of each outcome, on the calling thread. The outcomes
  /// are sorted by output, and refer to this batch.
  Outcomes run(const std::function<void(const Outcome&)>& announce) const;

 private:
  Options options_;
  Path folder_;
  std::vector<Job> jobs_;
};

ExitStatus status_of(const Outcomes& outcomes);

}  // namespace graphmill::batch
