#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "rewrite/pattern.h"

// Rewrites that fold what follows a layer into its weight and bias, without reading the weight. `layers` is a pattern
// for convolutions, linear layers, products with a constant matrix, or norms. One transpose may come in between.
namespace graphmill::passes {

/// layer * constant, layer / constant
Rewrite scale_into(std::string_view layers);
/// layer + constant, layer - constant
Rewrite shift_into(std::string_view layers);
/// batch_norm(layer)
Rewrite batch_norm_into(std::string_view layers);

/// Whether a constant broadcasts to `shape` and varies along no axis outside [begin, end).
bool varies_only_along(const Ints& constant, const Shape& shape, int64_t begin, int64_t end);

}  // namespace graphmill::passes
