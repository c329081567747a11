#pragma once

#include "backends/python/framework.h"

namespace graphmill::python {

/// An op is legal if the framework has a kernel for its element type, and its rule gives an expression.
Legality legality_of(Framework framework);

}  // namespace graphmill::python
