#pragma once

#include "ir/program.h"

namespace graphmill::lowering {

/// Replaces the ops on lists whose tensors are all known by ops on those tensors. To make them known, it inlines the
/// branches whose condition is constant, and unrolls short loops that carry a list or change a value's rank.
bool unpack_known_lists(Program& program);

}  // namespace graphmill::lowering
