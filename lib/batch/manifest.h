#pragma once

#include "batch/job.h"

namespace graphmill::batch {

struct Manifest {
  /// Expands patterns and backends, and checks every job and that no outputs clash. A fault is a usage error.
  static Manifest read(const Path& path, const Registry& registry);

  Path folder;  // absolute
  std::vector<Job> jobs;
};

}  // namespace graphmill::batch
