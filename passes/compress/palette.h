#pragma once

#include "passes/compress/encoding.h"

namespace graphmill::compression {

/// Values in rising order; none, for a weight that cannot have a palette.
using Palette = std::vector<double>;

/// With a palette for each of some equal groups of output channels. With `channel_scales`, the palettes are of the
/// weight divided by those. `has_integers` stores the table as int8.
Encoding palette_encoding(const Weight& weight, const std::vector<Palette>& palettes, DType index_type,
                          const std::optional<Tensor>& channel_scales, bool has_integers);

}  // namespace graphmill::compression
