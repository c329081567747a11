#pragma once

#include "passes/compress/histogram.h"

namespace graphmill::compression {

/// At most `count` centres, in rising order, with nearly the least squared error that there is. In one dimension that
/// takes no random start: the clusters are intervals, and dynamic programming finds the best ones.
std::vector<double> kmeans(const Histogram& histogram, int64_t count);

}  // namespace graphmill::compression
