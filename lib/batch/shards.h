#pragma once

#include "batch/job.h"

namespace graphmill::batch {

/// The jobs of `--shard I/N`. The largest models are dealt first, each to the shard that has least so far.
std::vector<Job> shard_of(const std::vector<Job>& jobs, std::string_view shard, const Path& folder);

}  // namespace graphmill::batch
