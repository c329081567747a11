#pragma once

#include <functional>

#include "ir/program.h"

namespace graphmill {

using ValueObserver = std::function<void(const Value&, const Tensor&)>;

struct RunOptions {
  /// Sees each input and each result as it is made, in nested blocks too.
  ValueObserver observe;
  /// Sees each op with effects before it runs.
  std::function<void(const Op&, const Data& operands)> on_effect;
  /// Past these, the run stops with an error.
  int64_t most_steps = INT64_MAX;
  int64_t most_elements = INT64_MAX;  // of one value
};

/// Runs a program on inputs of its own types. Each result is rounded to its type, so float16 overflows as it would.
/// To run it many times, see eval/frame.h.
Tensors run(const Program& program, const Tensors& inputs, const RunOptions& options = {});

/// Runs one op, whose blocks may read nothing from outside but constants.
Data evaluate(const Op& op, const Data& operands, const RunOptions& options = {});

}  // namespace graphmill
