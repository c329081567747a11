#pragma once

#include "ir/expr.h"

namespace graphmill::formulas {

/// The inverse of each square matrix in the last two axes. That of a singular one is not finite.
Expr matrix_inverse(const Expr& x);

/// The singular values of each matrix in the last two axes, in no particular order.
Expr singular_values(const Expr& x);

}  // namespace graphmill::formulas
