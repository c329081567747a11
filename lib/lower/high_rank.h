#pragma once

#include "ir/rewriter.h"

// For targets that limit the rank. An op that goes beyond is done on neighbouring axes merged into one, between two
// reshapes. The reshape to the high rank then meets the next op's reshape from it, and the two become one.
namespace graphmill::lowering {

/// Whether an operand or a result has more than `max_rank` axes.
bool exceeds_rank(const Op& op, int64_t max_rank);

/// For such an op, and a `max_rank` of at least 4, which it takes to move one axis past others. Declines where the op's
/// decomposition is the better way, or there is none.
Exprs reduce_rank(Rewriter& op, int64_t max_rank);

}  // namespace graphmill::lowering
