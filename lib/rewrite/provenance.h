#pragma once

#include "ir/op.h"

namespace graphmill {

/// `value`, and every value whose elements it may hold: the operands of the ops that only move or cast them, and so on.
std::vector<const Value*> provenance(const Value& value);

}  // namespace graphmill
