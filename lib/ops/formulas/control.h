#pragma once

#include <functional>

#include "ir/builder.h"

// Control flow that is built from `cond` and `for_loop`.
namespace graphmill::formulas {

/// Runs `branch` for the one of `cases` that `key` equals, or else for the last. There must be at least one.
Exprs switched(const Expr& key, const Ints& cases, const std::function<Exprs(int64_t)>& branch);

/// A tensor that `scan` takes slices of.
struct Sequence {
  Expr tensor;
  int64_t axis = 0;
  bool is_reversed = false;
};

/// Runs `step` on the states and a slice of each of `sequences`, for as many slices as the first has. `step` gives the
/// next states and any further values. The results are the last states, and those values stacked along a first axis.
Exprs scan(const Exprs& states, const std::vector<Sequence>& sequences, const Builder::Body& step);

}  // namespace graphmill::formulas
