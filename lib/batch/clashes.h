#pragma once

#include "batch/job.h"
#include "formats/json/node.h"

namespace graphmill::batch {

/// Refuses jobs that write to one path, or at or around a model or another's output. `entries` has each job's.
void check_clashes(const std::vector<Job>& jobs, const std::vector<JsonNode>& entries, const Path& folder);

}  // namespace graphmill::batch
