#pragma once

#include <vector>

#include "tensor/constant.h"

namespace graphmill::compression {

struct Bin {
  double value;
  double count;
};
using Histogram = std::vector<Bin>;

/// The values of a weight in rising order, each to float16's 11 bits. Empty if one is infinite or NaN.
Histogram histogram_of(const Constant& weight);

}  // namespace graphmill::compression
