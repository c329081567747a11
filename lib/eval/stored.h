#pragma once

#include "ir/op.h"

// Weights, plain or compressed.
namespace graphmill {

/// A constant, or what a decompressing op makes of constants. The table of a palette may be compressed in its turn.
bool is_stored(const Value& value);

/// The elements of a stored value.
Constant decompressed(const Value& value);

}  // namespace graphmill
