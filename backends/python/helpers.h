#pragma once

#include "backends/python/framework.h"

namespace graphmill::python {

/// The Python functions that shared rules call. Like a framework's own, they are patterns of its words.
std::vector<Definition> shared_helpers();

}  // namespace graphmill::python
