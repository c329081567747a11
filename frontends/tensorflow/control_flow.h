#pragma once

#include "frontends/tensorflow/item.h"

// Branches and loops over items, for TensorFlow's two forms of them and for TFLite's.
namespace graphmill::from_tensorflow {

/// Which of `count` branches a constant selector takes. A bool picks between the two: false is 0. An integer that is
/// out of range takes the last.
std::optional<int64_t> known_branch(const Expr& selector, int64_t count);

/// Builds the branch that `selector` takes, or all of them if that is not known. A branch may be built again.
Items branched(const Expr& selector, int64_t count, const std::function<Items(int64_t)>& branch);

struct Loop {
  Items start;
  std::vector<bool> is_invariant;  // these are not carried, so that a weight stays a constant
  std::function<Expr(const Items&)> condition;
  std::function<Items(const Items&)> body;
};

Items looped(Builder& builder, Loop loop);

}  // namespace graphmill::from_tensorflow
