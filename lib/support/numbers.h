#pragma once

#include <cmath>
#include <cstdint>

#include "support/error.h"

namespace graphmill {

/// For a number that a model gives: it refuses one that a plain cast would leave undefined.
inline std::int64_t truncated(double number) {
  require(std::abs(number) < 0x1p63, "{} is too large for a size or an index", number);
  return static_cast<std::int64_t>(number);
}

}  // namespace graphmill
