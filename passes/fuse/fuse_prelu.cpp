#include "ops/activation.h"
#include "ops/algebra.h"
#include "passes/fuse/affine.h"
#include "passes/fuse/spellings.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

Expr rectified(const Expr& x, const Expr& slope) {
  if (!is_float(x.dtype()) || !slope->constant()) return {};
  if (!varies_only_along(slope->constant()->shape(), x.shape(), 0, x.rank())) return {};
  const std::optional<double> alpha = slope->scalar();
  return alpha ? ops::leaky_relu({x}, {{"alpha", *alpha}}) : ops::prelu(x, slope);
}

}  // namespace

/// select(x < 0, x * alpha, x), or relu(x) - alpha * relu(-x)  =>  prelu(x, alpha)
Pass fuse_prelu() {
  const std::string_view above = "relu(x) | maximum(x, 0)";
  const std::string_view below = "relu(neg(x) | mul(x, -1))";
  const std::string with_slope = fmt::format(
      "select(less(x, 0) | less_equal(x, 0), mul(x, $alpha), x) | "
      "select(greater(x, 0) | greater_equal(x, 0), x, mul(x, $alpha)) | "
      "sub({0}, mul({1}, $alpha)) | add({0}, mul(minimum(x, 0) | neg({1}), $alpha) | {2})",
      above, below, product_over("sub(x, abs(x))", "$alpha", 2));
  const std::string with_negated_slope = fmt::format("add({}, mul({}, $alpha))", above, below);
  return rewrite("fuse_prelu", "Recognises PReLU, which with a single slope is leaky ReLU.",
                 {{{with_slope}, [](Match& match) { return rectified(match["x"], match["alpha"]); }},
                  {{with_negated_slope}, [](Match& match) { return rectified(match["x"], match["alpha"] * -1); }}});
}

}  // namespace graphmill::passes
