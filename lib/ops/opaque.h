#pragma once

#include "ir/op.h"

namespace graphmill::ops {

/// What the user can do about an op without a definition. An op named `keras.*` is a layer whose code is not ours.
inline std::string way_around_opaque(const Op& op) {
  const std::string by_rule = "replace it with a rule (docs/reference/rules.md)";
  return op.name().starts_with("keras.") ? "save the model with model.export() and convert that, or " + by_rule
                                         : by_rule;
}

}  // namespace graphmill::ops
