#pragma once

#include "eval/stored.h"
#include "pipeline/pass.h"

namespace graphmill::to_coreml {

/// Core ML keeps narrow integers only in a weight that it expands to floats. This gives that form to quantised tables,
/// and to the weights of integer products where their sums would not fit. It warns of the weights that the target has
/// to store expanded.
bool keep_weights_compressed(Program& program, const Context& context);

}  // namespace graphmill::to_coreml
