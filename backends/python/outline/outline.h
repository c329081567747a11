#pragma once

#include "backends/python/function.h"
#include "backends/python/members.h"

namespace graphmill::python {

/// Gives a `forward` of its own to each module whose members are used by one stretch of statements, and by no other.
/// The result has the function of each such module, and what is left of `whole` for the root.
std::map<int, Function> outline(Function whole, Members& members, Variables& variables);

}  // namespace graphmill::python
