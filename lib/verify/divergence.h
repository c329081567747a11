#pragma once

#include <optional>
#include <string>

#include "eval/compare.h"
#include "eval/interpreter.h"

namespace graphmill {

/// Where a converted program starts to go wrong.
struct Divergence {
  Origin node;  // of the source
  std::string value;
  std::string fault;
};

using Departure = Divergence;  // as released

struct Execution {
  const Program& program;
  const Tensors& inputs;
};

/// Runs both, and compares the inner values that have kept their names. Gives the first that diverges among those that
/// lead to the source's `wrong` outputs without agreeing again on the way, as a mask does that softmax makes harmless.
std::optional<Divergence> first_divergence(const Execution& source, const Execution& converted, const Values& wrong,
                                           const Tolerance& tolerance);

}  // namespace graphmill
