#pragma once

#include <vector>

#include "backends/coreml/types.h"
#include "eval/sizes.h"
#include "support/log.h"

namespace graphmill::to_coreml {

inline constexpr int64_t default_largest_size = 2048;

/// Core ML needs a range for every flexible dimension. Gives the default to those without one, and warns of them.
bool bound_dimensions(Program& program, const Log& log);

/// Takes from both ends of each range the sizes at which the model is sure to fail, and says so.
bool narrow_dimensions(Program& program, const Log& log);

/// What the package says of its flexible dimensions, beyond their ranges.
struct Flexibility {
  /// Sizes at which the model runs.
  Sizes usual;
  /// If not empty, the only sizes allowed. The usual ones come first.
  std::vector<Sizes> listed;
};

Flexibility flexibility_of(const Program& program, Target target, const Log& log);

Ints shape_at(const Shape& shape, const Sizes& sizes);

}  // namespace graphmill::to_coreml
