#pragma once

#include "apps/graphmill/commands/batch/job.h"
#include "formats/json/node.h"

namespace graphmill::batch {

/// Expands globs and targets, and checks every job and that no outputs clash. A fault is a usage error.
std::vector<Job> read_jobs(const JsonNode& manifest, const Registry& registry);

/// The jobs of `--shard I/N`. The largest models are dealt first, each to the shard that has least so far.
std::vector<Job> shard_of(const std::vector<Job>& jobs, std::string_view shard);

}  // namespace graphmill::batch
