#pragma once

#include <functional>

#include "pipeline/pass_pipeline.h"
#include "verify/findings.h"
#include "verify/rounding.h"

// From a wrong result to the pass that caused it, and to what the user can do.
namespace graphmill {

/// A program as it was after a pass that changed it.
struct Snapshot {
  PassRecord record;
  Program program;
  Rounding rounding{program};
};

/// The first snapshot that is wrong, or their number if none is. It assumes that all after that one are wrong too, and
/// so asks about few. `is_wrong` is told whether a yes would settle the matter.
std::size_t first_wrong(const Rounding& source, const std::vector<Snapshot>& snapshots,
                        const std::function<bool(const Snapshot&, bool is_decisive)>& is_wrong);

/// What to try, where results went wrong between two programs. `found` has the pass, if one is known, and the layers.
std::string advice_for(const Rounding& right, const Rounding& wrong, const Verification& found, bool can_skip);

}  // namespace graphmill
