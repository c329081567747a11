#pragma once

#include <vector>

#include "ir/op.h"

namespace graphmill {

/// `count` layers of `period` ops each, from the position `first`.
struct Repeat {
  std::size_t first;
  std::size_t period;
  std::size_t count;
};

/// The long runs of layers that differ in nothing but their names and the values of their constants, in order.
std::vector<Repeat> find_repeats(const std::vector<const Op*>& ops);

}  // namespace graphmill
