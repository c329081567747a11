#pragma once

#include "support/error.h"

namespace graphmill {

/// An op cannot take operands of these shapes. The fault is the model's, which would fail there in any runtime, so a
/// branch that holds such an op is never taken on a run that succeeds.
class Misfit : public Error {
 public:
  explicit Misfit(const Error& cause) : Error(cause) {}
};

}  // namespace graphmill
