#pragma once

#include "batch/job.h"

namespace graphmill::batch {

/// "converted out/model.mlpackage (0.12 s)", and under it what the job printed.
std::string outcome_text(const Outcome& outcome, bool in_colour);
/// "12 jobs: 9 converted, 2 skipped, 1 failed"
std::string tally_text(const Outcomes& outcomes);

std::string json_report(const Outcomes& outcomes);
std::string junit_report(const Outcomes& outcomes);
std::string markdown_report(const Outcomes& outcomes);

}  // namespace graphmill::batch
