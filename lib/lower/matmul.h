#pragma once

#include "ir/rewriter.h"

namespace graphmill::lowering {

bool multiplies_vectors(const Op& op);
/// Makes a row or a column of each operand that is a vector.
Exprs matmul_of_matrices(Rewriter& op);
/// matmul(x, y, transpose_y)  =>  matmul(x, transpose(y))
Exprs separate_transposes(Rewriter& op);

}  // namespace graphmill::lowering
