#include "ops/activation.h"
#include "passes/common/graph.h"
#include "pipeline/pass.h"

namespace graphmill::passes {

/// maximum(x, x * alpha)  =>  leaky_relu(x, alpha), where 0 < alpha <= 1
Pass fuse_leaky_relu() {
  return rewrite("fuse_leaky_relu", "Recognises leaky ReLU spelled as a maximum.",
                 {{"maximum(x, mul(x, $alpha))", [](Match& match) {
                     const double alpha = scalar_beside(match["alpha"], match["x"]).value_or(0);
                     return is_float(match->dtype()) && alpha > 0 && alpha <= 1
                                ? ops::leaky_relu({match["x"]}, {{"alpha", alpha}})
                                : Expr();
                   }}});
}

}  // namespace graphmill::passes
