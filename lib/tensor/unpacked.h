#pragma once

#include "tensor/constant.h"

namespace graphmill::deferred {

/// The narrow integers that are packed into the uint8 constant `bytes`, lowest bits first. Refuses too few or too many.
Constant unpacked(const Constant& bytes, DType dtype, Ints shape);

}  // namespace graphmill::deferred
