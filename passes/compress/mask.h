#pragma once

#include "tensor/constant.h"

// Between a weight and the vector of the elements that its uint1 mask keeps. Nothing is read but the mask, to count.
namespace graphmill::compression {

Constant selected(const Constant& dense, const Constant& mask);
/// With zeros in the other places.
Constant scattered(const Constant& kept, const Constant& mask);

/// The same elements in memory, where those narrower than a byte take only their bits.
Constant packed_in_memory(const Constant& x);

}  // namespace graphmill::compression
