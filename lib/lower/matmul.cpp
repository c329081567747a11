#include "lower/matmul.h"

#include "ops/algebra.h"
#include "ops/linear.h"

namespace graphmill::lowering {

bool multiplies_vectors(const Op& op) { return op.rank("x") == 1 || op.rank("y") == 1; }

Exprs matmul_of_matrices(Rewriter& op) {
  if (!multiplies_vectors(*op)) return {};
  const bool is_row = op->rank("x") == 1;
  const bool is_column = op->rank("y") == 1;
  const Expr product = ops::matmul(
      {is_row ? unsqueezed(op["x"], {0}) : op["x"], is_column ? unsqueezed(op["y"], {1}) : op["y"]},
      {{"transpose_x", !is_row && op->flag("transpose_x")}, {"transpose_y", !is_column && op->flag("transpose_y")}});
  return squeezed(product, joined(Ints(is_row ? 1 : 0, -2), Ints(is_column ? 1 : 0, -1)));
}

Exprs separate_transposes(Rewriter& op) {
  if (!op->flag("transpose_x") && !op->flag("transpose_y")) return {};
  const auto turned = [&](const char* operand, const char* flag) {
    return op->flag(flag) && op->rank(operand) > 1 ? moved_axis(op[operand], -1, -2) : op[operand];
  };
  return ops::matmul(turned("x", "transpose_x"), turned("y", "transpose_y"));
}

}  // namespace graphmill::lowering
