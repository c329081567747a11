#pragma once

#include <chrono>

#include "apps/graphmill/commands/batch/job.h"

namespace graphmill::batch {

/// What finished jobs read and wrote. Each has a hidden file beside its output, so shards share nothing, and a cache of
/// the output folder holds the records too.
class Records {
 public:
  using Time = std::chrono::system_clock::time_point;

  Records();

  bool is_up_to_date(const Job& job) const;
  /// Keeps none if a source has changed since the job started.
  void keep(const Job& job, const Report& report, Time started) const;

 private:
  std::string tool_;
};

}  // namespace graphmill::batch
