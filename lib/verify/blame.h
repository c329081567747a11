#pragma once

#include <functional>

#include "pipeline/pass_pipeline.h"
#include "verify/findings.h"
#include "verify/rounding.h"

// From a wrong result to the pass that caused it, and to what the user can do.
namespace graphmill {

/// A program on its way: the source, as a pass changed it, or as it was written.
struct Snapshot {
  PassRecord record;
  Program program;
  Rounding rounding{program};
};

/// The first snapshot that is wrong, given that the last one is. It assumes that all between those two are wrong too,
/// and so asks about few. Unless it is the very first, `goes_wrong` has been asked about the step that leads to it.
std::size_t first_wrong(const std::vector<Snapshot>& snapshots, const std::function<bool(const Program&)>& is_wrong,
                        const std::function<bool(const Program& before, const Program& after)>& goes_wrong);

/// What to try, where results went wrong between two programs. `found` has the pass, if one is known, and the layers.
std::string advice_for(const Rounding& right, const Rounding& wrong, const Verification& found, bool can_skip);

}  // namespace graphmill
