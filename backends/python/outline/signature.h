#pragma once

#include "backends/python/outline/liveness.h"

namespace graphmill::python {

/// What crosses the boundary of some statements that become a function.
struct Signature {
  /// The latest activation comes first.
  std::vector<int> parameters;
  /// Reads the sizes, devices and types that the parameters tell, so that those need not be passed.
  Statements prologue;
  std::vector<int> results;
  bool is_pure = true;
};

Signature signature_of(const Statements& statements, Span span, const Variables& variables, const Liveness& liveness);

}  // namespace graphmill::python
