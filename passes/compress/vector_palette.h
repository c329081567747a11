#pragma once

#include "passes/compress/encoding.h"

namespace graphmill::compression {

/// A table of `entries` vectors, each for `length` neighbours along the output axis, which that must divide.
Encoding vector_palette(const Weight& weight, int64_t length, int64_t entries, DType index_type);

}  // namespace graphmill::compression
