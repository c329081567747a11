#pragma once

#include "batch/job.h"
#include "formats/json/node.h"

namespace graphmill::batch {

/// Refuses a batch in which anything that is written lies at, in or around another output, or around an input of any
/// job. `entries` are the jobs' places in the manifest, and `reports` are the batch's own.
void check_clashes(const std::vector<Job>& jobs, const std::vector<JsonNode>& entries, const Path& manifest,
                   const std::vector<Path>& reports);

/// The names that files of weights usually have beside a model.
std::vector<Path> usual_side_files(const Path& model);

}  // namespace graphmill::batch
