#pragma once

#include "ir/rewriter.h"

// A `pad` whose amounts are computed at run time. Its decomposition deals with those that are constant.
namespace graphmill::lowering {

/// For amounts whose sign is not known: a slice for the negative ones, and a `pad` for the others.
Exprs crop_then_pad(Rewriter& op);
/// For amounts that may be 0, where the decomposition would make an empty border. Each place outside the data reads one
/// further element, which holds the value.
Exprs pad_by_gathers(Rewriter& op);

}  // namespace graphmill::lowering
