#pragma once

#include "ir/program.h"
#include "rewrite/ranges.h"

namespace graphmill::lowering {

/// For a target that holds the integers of fewer than 32 bits in a wider type. Spells out their wrapping, wherever a
/// result may leave its type.
bool wrap_narrow_integers(Program& program, const Ranges& ranges);

}  // namespace graphmill::lowering
