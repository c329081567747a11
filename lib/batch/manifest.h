#pragma once

#include "batch/job.h"

namespace graphmill::batch {

struct Manifest {
  /// Expands patterns and backends, and checks every job and that nothing clashes, the batch's own `reports` included.
  /// A fault is a usage error.
  static Manifest read(const Path& path, const Registry& registry, const std::vector<Path>& reports = {});

  Path folder;  // absolute
  std::vector<Job> jobs;
};

}  // namespace graphmill::batch
