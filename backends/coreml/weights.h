#pragma once

#include "pipeline/pass.h"

namespace graphmill::to_coreml {

/// A constant, or a compressed one, which Core ML takes wherever it takes a constant.
bool is_weight(const Value& value);

/// A weight at full size.
Constant expanded_weight(const Value& weight);

/// Core ML keeps narrow integers only in a weight that it expands to floats. This gives that form to quantised tables,
/// and to the weights of integer products where their sums would not fit. It warns of the weights that the target has
/// to store expanded.
bool keep_weights_compressed(Program& program, const Context& context);

}  // namespace graphmill::to_coreml
