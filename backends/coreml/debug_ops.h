#pragma once

#include "pipeline/pass.h"

namespace graphmill::to_coreml {

/// Core ML cannot print, assert or summarise. Removes such ops with a warning. With `as_outputs`, what they watch
/// becomes further outputs of the model, unless it lies inside a branch or a loop.
bool remove_debug_ops(Program& program, bool as_outputs, const Context& context);

}  // namespace graphmill::to_coreml
