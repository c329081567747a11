#pragma once

#include "backends/python/dialect.h"

namespace graphmill::python {

/// An op is legal if the framework has a kernel for its element type, and its rule gives an expression.
Legality legality_of(Dialect dialect);

}  // namespace graphmill::python
