#pragma once

#include "ir/program.h"

namespace graphmill {

/// An entry of the metadata of a model whose float32 weights were stored in float16. Nothing else shows that rounding,
/// and verification has to allow for it.
inline const Metadata::value_type rounded_weights{"graphmill.weights_rounded_to", "float16"};

}  // namespace graphmill
