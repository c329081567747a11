#pragma once

#include <chrono>

#include "batch/job.h"
#include "convert/report.h"

// What finished jobs read and wrote. Each has a hidden file beside its output, so shards share nothing, and a cache of
// the output folder holds the records too.
namespace graphmill::batch {

/// `folder` is the manifest's.
bool is_up_to_date(const Job& job, const Path& folder);

/// In the job's own process. It keeps none if a source has changed since the job started.
void keep_record(const Job& job, const Report& report, std::chrono::system_clock::time_point started);

/// Gives a job that has ended, or was skipped, the size and the verdict of its output.
void add_recorded_facts(Outcome& outcome, const Path& folder);

}  // namespace graphmill::batch
