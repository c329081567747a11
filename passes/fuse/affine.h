#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "pipeline/pass.h"

// Rewrites that fold what follows a layer into its weight and bias, without reading the weight. `layers` is a pattern
// for convolutions, linear layers, products with a constant matrix, or norms. One transpose may come in between.
namespace graphmill::passes {

/// A rewrite that depends on whether its result is going to be held in float16.
using Fold = std::function<Rewrite(bool in_float16)>;
Pass folding_pass(std::string name, std::string description, std::vector<Fold> folds);

/// layer * constant, layer / constant
Fold scale_into(std::string_view layers);
/// layer + constant, layer - constant
Fold shift_into(std::string_view layers);
/// batch_norm(layer)
Fold batch_norm_into(std::string_view layers);

/// Whether a term is small enough to be a bias. Adding a larger one rounds away digits, which a model may do on
/// purpose, so it matters when it is added.
bool is_modest_term(double term, DType dtype);

/// Whether a constant broadcasts to `shape` and varies along no axis outside [begin, end).
bool varies_only_along(const Ints& constant, const Shape& shape, int64_t begin, int64_t end);

}  // namespace graphmill::passes
