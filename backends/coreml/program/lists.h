#pragma once

#include "ir/program.h"

namespace graphmill::to_coreml {

/// Replaces the ops on lists whose tensors are all in sight by ops on those tensors. To bring them into sight, it
/// takes the branches that are settled, and unrolls short loops that carry a list or change a value's rank.
bool unpack_known_lists(Program& program);

/// Apple's converter never makes a list of length 0, so neither do we. In a legal program, this gives every list a
/// spare first element and moves the positions up by one.
bool start_lists_at_one(Program& program);

}  // namespace graphmill::to_coreml
