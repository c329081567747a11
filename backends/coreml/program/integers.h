#pragma once

#include "backends/coreml/types.h"
#include "ir/program.h"
#include "rewrite/ranges.h"
#include "support/log.h"

// Core ML computes with int32 alone. The program keeps its integer types, and the writer stores them all as int32.
// These steps, `wrap_narrow_integers` and `check_integers_fit`, on a legal program, see to it that the meaning stays
// the same.
namespace graphmill::to_coreml {

/// Where a product that may pass int32 is only cast to a float or compared, as a mask times its transpose is, float32
/// gives the same results.
bool multiply_as_floats(Program& program, const Ranges& ranges);

/// From iOS17 on, Core ML takes no negative index. Guards those that may be one, and drops needless guards.
bool guard_indices(Program& program, const Ranges& ranges, Target target);

}  // namespace graphmill::to_coreml
