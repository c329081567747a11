#pragma once

#include "ir/program.h"

namespace graphmill {

/// Where a program loses digits on purpose.
struct Rounding {
  explicit Rounding(const Program& program);
  bool operator==(const Rounding&) const = default;

  DType precision = DType::Float32;  // the narrowest that it computes in
  bool has_rounded_weights = false;  // a neural network's, stored as float16
  bool quantises_activations = false;
  int64_t compressed_elements = 0;
};

/// Whether a value is computed from floats that are not constant, so that their rounding may change it.
bool depends_on_floats(const Value& value);

}  // namespace graphmill
