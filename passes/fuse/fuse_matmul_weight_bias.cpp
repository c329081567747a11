#include <unordered_map>

#include "ops/algebra.h"
#include "ops/linear.h"
#include "passes/fuse/affine.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

bool fuse_products(Program& program, const Settings&, const Context& context) {
  std::unordered_map<const Value*, Value*> turned;  // so that a shared weight stays shared
  const auto as_linear = [&](Match& match) -> Exprs {
    const Op& product = match.op("product");
    Expr weight = match["w"];
    if (weight.rank() != 2 || product.flag("transpose_x") || !is_float(weight.dtype())) return {};
    const int64_t last = product.result().rank() - 1;
    const Expr term = match["c"];
    if (term && !varies_only_along(term->constant()->shape(), product.result().shape(), last, last + 1)) return {};
    if (term && !is_modest_term(term->constant()->statistics().largest_finite, term.dtype())) return {};
    if (!term && last != 1) return {};
    if (!product.flag("transpose_y")) {
      Value*& known = turned[weight.get()];
      if (!known) known = transposed(weight, {1, 0}).get();
      weight = match.use(known);
    }
    match.set_origin(product.shared_origin());
    if (!term) return match.rebuild({{"x", ops::linear(match["x"], weight)}});
    const Expr bias = expanded(reshaped(term, {term->constant()->size()}), {weight.dim(0)});
    return ops::linear(match["x"], weight, match->is(ops::sub) ? -bias : bias);
  };
  const Pattern pattern(
      "add(product: matmul(x, $w), $c) | sub(product: matmul(x, $w), $c) | batch_norm(product: matmul(x, $w))");
  return apply_legally(program, context, {{pattern, as_linear}});
}

}  // namespace

/// matmul(x, w) + b  =>  linear(x, transpose(w), b)
/// batch_norm(matmul(x, w))  =>  batch_norm(linear(x, transpose(w))), which has a bias for the norm to go into
Pass fuse_matmul_weight_bias() {
  return {"fuse_matmul_weight_bias",
          "Makes a linear layer of a product with a constant matrix and the bias after it.",
          {},
          fuse_products};
}

}  // namespace graphmill::passes
