#pragma once

#include <functional>

#include "ir/op_def.h"

// Running an op on data in another layout than the IR's. The transposes that this adds are for passes to cancel.
namespace graphmill {

/// Applies `layer`, which takes and gives [batch, channels, ...], to `x`, which like the result is [batch, ...,
/// channels].
Expr with_channels_last(const Expr& x, const std::function<Expr(const Expr&)>& layer);

/// Builds `rnn`, `gru` or `lstm` with the batch as the first axis of `x`, of the initial states and of the results.
Exprs with_batch_first(const OpDef& layer, Exprs operands, const Attributes& attributes);

}  // namespace graphmill
