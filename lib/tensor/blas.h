#pragma once

#include "support/platform/libraries.h"

namespace graphmill {

/// OpenBLAS, for float64 products and for LAPACK. It is loaded on first use: linking it would add its start-up time to
/// every conversion, and few need it.
const platform::Library& blas();

}  // namespace graphmill
