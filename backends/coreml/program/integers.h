#pragma once

#include "backends/coreml/program/call.h"
#include "ir/rewriter.h"
#include "rewrite/ranges.h"
#include "support/log.h"

// Core ML computes with int32 alone. The program keeps its integer types, and the writer stores them all as int32.
// These steps, on a legal program, see to it that the meaning stays the same.
namespace graphmill::to_coreml {

/// Spells out the wrapping of types narrower than 32 bits, wherever a result may leave its type.
bool wrap_narrow_integers(Program& program, const Ranges& ranges);

/// Refuses a program in which 32 bits may give other results than a wider type. Says so if it takes the bound to
/// rule that out.
void check_integers_fit(const Program& program, int64_t integer_bound, const Log& log);

/// From iOS17 on, Core ML takes no negative index. Guards those that may be one, and drops needless guards.
bool guard_indices(Program& program, const Ranges& ranges, Target target);

/// A gather or a scatter, with indices that all count from the front.
Exprs with_indices_from_front(Rewriter& op);

}  // namespace graphmill::to_coreml
