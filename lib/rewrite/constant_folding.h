#pragma once

#include "ir/rewriter.h"

namespace graphmill {

/// How many elements folding may make beyond those that it reads, unless an option says otherwise.
inline constexpr int64_t default_folding_growth = 1 << 18;

/// Whether the op's results could be constants, were its operands.
bool can_fold(const Op& op);

/// The op's results as constants. Nothing if they are not constant, would grow by more than `most_growth` elements,
/// or take too many steps; and nothing if the op fails, since it may be in a branch that never runs.
Exprs fold(Rewriter& op, int64_t most_growth = default_folding_growth);

}  // namespace graphmill
