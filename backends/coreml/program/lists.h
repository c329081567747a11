#pragma once

#include "ir/program.h"

namespace graphmill::to_coreml {

/// Apple's converter never makes a list of length 0, so neither do we. In a legal program, this gives every list a
/// spare first element and moves the positions up by one.
bool start_lists_at_one(Program& program);

}  // namespace graphmill::to_coreml
