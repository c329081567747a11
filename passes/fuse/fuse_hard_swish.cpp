#include "ops/activation.h"
#include "passes/common/graph.h"
#include "passes/fuse/spellings.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

Expr hard_swish(Match& match) { return is_float(match->dtype()) ? ops::hard_swish(match["x"]) : Expr(); }

Expr hard_sigmoid(Match& match) {
  return is_float(match->dtype()) ? ops::sigmoid_hard({match["x"]}, {{"alpha", 1.0 / 6}}) : Expr();
}

Expr gated_by_hard_sigmoid(Match& match) {
  const Op& gate = match.op("gate");
  return is_about(gate.real("alpha"), 1.0 / 6) && gate.real("beta") == 0.5 ? hard_swish(match) : Expr();
}

}  // namespace

/// relu6(x + 3) / 6  =>  sigmoid_hard(x)
/// x * relu6(x + 3) / 6  =>  hard_swish(x)
Pass fuse_hard_swish() {
  const std::string_view ramp = "(relu6(add(x, 3)) | clip(add(x, 3), 0, 6))";
  return rewrite("fuse_hard_swish", "Recognises hard swish and the hard sigmoid in it.",
                 {{{product_over("x", ramp, 6)}, hard_swish},
                  {{divided(ramp, 6)}, hard_sigmoid},
                  {"mul(x, gate: sigmoid_hard(x))", gated_by_hard_sigmoid}});
}

}  // namespace graphmill::passes
