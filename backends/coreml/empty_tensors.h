#pragma once

#include "ir/program.h"
#include "support/log.h"

// A prediction fails on a device where a tensor has no elements.
namespace graphmill::to_coreml {

/// Drops the inputs that are always empty and that nothing reads any more, such as the cache of a first step.
bool remove_empty_inputs(Program& program, const Log& log);

/// Warns of the first tensor that is empty at the smallest sizes, or for some data.
void warn_of_empty_tensors(const Program& program, const Log& log);

}  // namespace graphmill::to_coreml
