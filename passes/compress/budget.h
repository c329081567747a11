#pragma once

#include <vector>

#include "support/lists.h"

namespace graphmill::compression {

struct Candidate {
  int64_t bytes;
  double loss;
};

/// One candidate from each list, by its position, with nearly the least total loss that `bytes` allow. If they allow
/// none, the smallest.
Ints best_within(const std::vector<std::vector<Candidate>>& lists, int64_t bytes);

}  // namespace graphmill::compression
