#pragma once

#include "ir/rewriter.h"

// Core ML has no rank above 5. An op that goes beyond is done on neighbouring axes merged into one, between two
// reshapes. The reshape to the high rank then meets the next op's reshape from it, and the two become one.
namespace graphmill::to_coreml {

bool has_high_rank(const Op& op);

/// Declines where the op's decomposition is the better way, or there is none.
Exprs at_lower_rank(Rewriter& op);

/// The `shape` operand of a `reshape`, with each size that it copies from the data spelled out.
Expr asked_sizes(Rewriter& op);

}  // namespace graphmill::to_coreml
