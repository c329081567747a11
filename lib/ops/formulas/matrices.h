#pragma once

#include "ir/expr.h"

namespace graphmill::formulas {

/// The inverse of each square matrix in the last two axes. That of a singular one is not finite.
Expr matrix_inverse(const Expr& x);

}  // namespace graphmill::formulas
