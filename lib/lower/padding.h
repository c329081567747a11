#pragma once

#include "ir/rewriter.h"

// A `pad` whose amounts are computed at run time. Its decomposition deals with those that are constant.
namespace graphmill::lowering {

/// For amounts that may be 0, where the decomposition would make an empty border. Each place outside the data reads one
/// further element, which holds the value.
Exprs pad_by_gathers(Rewriter& op);

}  // namespace graphmill::lowering
