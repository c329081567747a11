#pragma once

#include <map>

#include "backends/python/statement.h"
#include "support/unique_names.h"

namespace graphmill::python {

/// The `forward` method of a module.
struct Function {
  std::vector<int> parameters;
  Statements body;
  std::map<int, std::string> result_names;  // of variables that are outputs of the model
};

/// The same for two functions that differ only in their variables' numbers and names.
Code structure_of(const Function& function);

/// The source of a method that has no unread statements. Variables take names that `names` has not handed out, and pass
/// them on once they are dead. Only the model's own method keeps the names of its activations; the others call them
/// `x`.
Code print_forward(Function function, Variables& variables, UniqueNames names, bool is_model);

}  // namespace graphmill::python
