#pragma once

#include "tensor/constant.h"

namespace graphmill::deferred {

/// Zeros of `shape`, but for `values` at `positions`, which count through the whole tensor and must ascend.
Constant sparse(Tensor values, Ints positions, Ints shape);

}  // namespace graphmill::deferred
