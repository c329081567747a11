#pragma once

#include <random>

#include "ir/program.h"

namespace graphmill {

/// A program of the ops and formulas that passes look for, with near misses, shared values and extra outputs. Its
/// inputs are float32, and may have the symbolic sizes `n` and `m`.
Program random_program(std::mt19937& generator);

/// Multiples of 1/8 from -2 to 2, so that sums are exact and ties and zeros occur.
Tensor random_floats(std::mt19937& generator, const Ints& shape);

}  // namespace graphmill
