#pragma once

#include "ir/op.h"

namespace graphmill::lowering {

/// Whether no element can be negative, going by the value's type, its elements and the op that makes it. `Ranges` knows
/// more, but must look at the whole program.
bool is_non_negative(const Value& value);

/// Whether it is the result of `abs`. That is non-negative but for the lowest value of an integer type, which wraps.
bool is_magnitude(const Value& value);

}  // namespace graphmill::lowering
