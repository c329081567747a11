#pragma once

#include "ir/rewriter.h"

namespace graphmill::lowering {

/// layer_norm(x, gamma, beta)  =>  layer_norm(x) * gamma + beta
Exprs separate_affine(Rewriter& op);
/// The same for `group_norm`, with a batch norm that normalises nothing: it scales and shifts the channels in one op.
Exprs separate_affine_as_batch_norm(Rewriter& op);
/// rms_norm(x)  =>  the first half of layer_norm(concat(x, -x)), whose mean is 0. No square is ever stored, so none can
/// overflow.
Exprs rms_norm_as_layer_norm(Rewriter& op);

}  // namespace graphmill::lowering
