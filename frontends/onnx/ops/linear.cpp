#include "ops/linear.h"

#include "frontends/onnx/table.h"
#include "ir/misfit.h"
#include "ops/algebra.h"
#include "ops/determinant.h"
#include "ops/einsum.h"

namespace graphmill::from_onnx {
namespace {

Expr times(const Expr& x, double factor) {
  if (!x || factor == 1) return x;
  require(factor == std::trunc(factor) || is_float(x.dtype()), "cannot scale integers by {}", factor);
  return x * factor;
}

Expr gemm(Node& node) {
  const Expr a = node.input(0);
  const Expr b = node.input(1);
  for (const Expr& x : node.opset() < 29 ? Exprs{a, b} : Exprs(b)) {
    if (x.type().has_rank() && x.rank() != 2) throw Misfit(Error(fmt::format("takes matrices, not {}", x.type())));
  }
  const bool turns_a = node.flag("transA") && (node.opset() < 29 || a.rank() > 1);
  const double alpha = node.real("alpha", 1);
  const double beta = node.real("beta", 1);
  const Expr c = beta == 0 ? Expr() : times(node.optional_input(2), beta);
  if (turns_a || alpha != 1 || !(node.flag("transB") || b->constant())) {
    const Expr product = ops::matmul({a, b}, {{"transpose_x", turns_a}, {"transpose_y", node.flag("transB")}});
    return affine(times(product, alpha), {}, c);
  }
  const Expr weight = node.flag("transB") ? b : transposed(b, {1, 0});
  const bool is_bias = c && c.type().has_rank() && weight.type().has_rank() &&
                       (c.shape() == Shape{weight.dim(0)} || c.shape() == Shape{1, weight.dim(0)});
  return is_bias ? ops::linear(a, weight, reshaped(c, {weight.dim(0)})) : affine(ops::linear(a, weight), {}, c);
}

}  // namespace

void add_linear_importers(ImporterTable& table) {
  table.direct("Det", ops::det);
  table.direct("Einsum", ops::einsum, {{"equation", ""}});
  table.direct("MatMul", ops::matmul);
  table.add("Gemm", gemm);
}

}  // namespace graphmill::from_onnx
