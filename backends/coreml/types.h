#pragma once

#include "formats/coreml/target.h"
#include "ir/type.h"

// The values that Core ML has, in either of its formats.
namespace graphmill::to_coreml {

using coreml::Target;

inline constexpr int64_t highest_rank = 5;

/// The type in which a model holds values of `dtype`. Every integer is an int32 there, and a float other than float16
/// is a float32.
DType stored_type(DType dtype);

/// Throws an ObjectionError if Core ML has no values of this type.
void check_type(const Type& type);

}  // namespace graphmill::to_coreml
