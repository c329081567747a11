#pragma once

#include "backends/python/statement.h"
#include "support/unique_names.h"

namespace graphmill::python {

/// The `forward` method of a module.
struct Function {
  std::vector<int> parameters;
  Statements body;
};

/// The method's source. Variables take names that `names` has not handed out, and pass them on once they are dead.
/// Only the model's own method keeps the names of its activations; the others call them `x`.
Code print_forward(Function function, Variables& variables, UniqueNames names, bool is_model);

}  // namespace graphmill::python
