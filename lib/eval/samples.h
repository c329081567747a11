#pragma once

#include <map>
#include <string>
#include <vector>

#include "eval/sizes.h"

// Seeded inputs that make sense to a model.
namespace graphmill {

/// Up to three sets of sizes at which the shapes agree: middling and all different, larger, and the smallest.
std::vector<Sizes> sample_sizes(const Program& program, const std::vector<Symbol>& symbols);

/// The bounded symbols that none of `tried` takes to their largest.
std::vector<Symbol> untried_at_largest(std::vector<Symbol> symbols, const std::vector<Sizes>& tried);

/// Sets of sizes that between them take each bounded symbol to its largest, as far as a run then takes a second or two.
/// `tried` are those of `sample_sizes`.
std::vector<Sizes> largest_sizes(const Program& program, const std::vector<Symbol>& symbols,
                                 const std::vector<Sizes>& tried);

/// How bold the values are. Each is for a model that fails, or gives NaN, on the one before.
enum class Spread : std::uint8_t { Wide, Positive, Ones, Zeros };
inline constexpr std::array all_spreads{Spread::Wide, Spread::Positive, Spread::Ones, Spread::Zeros};

struct SampleOptions {
  std::uint64_t seed = 0;
  Spread spread = Spread::Wide;
  /// For the inputs, by name, of which the caller knows more than the graph tells.
  std::map<std::string, Dim::Bounds> bounds;
  /// The inputs that the caller fills itself, which are left as zeros.
  Texts unneeded;
};

/// The ops that read an input say what it may hold: indices lie in range, masks are ones and then zeros, and lengths
/// fit. Other floats are normal, and exact in float16.
Tensors sample_inputs(const Program& program, const Sizes& sizes, const SampleOptions& options);

}  // namespace graphmill
