#pragma once

#include "ir/rewriter.h"

namespace graphmill::lowering {

/// The axes before the last two.
Shape batch_of(const Type& type);
/// Whether a `scaled_dot_product_attention` has the default scale, is not causal, and broadcasts neither its keys and
/// values over the heads nor its mask over the keys.
bool is_plain_attention(const Op& op);
/// Gives the query its scale, each head its own keys and values, and the mask all that is to be hidden.
Exprs as_plain_attention(Rewriter& op);

}  // namespace graphmill::lowering
