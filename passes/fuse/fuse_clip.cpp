#include "ops/activation.h"
#include "ops/algebra.h"
#include "passes/common/graph.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

Expr between_bounds(Match& match) {
  const Expr x = match["x"];
  if (!is_float(x.dtype())) return {};
  const std::optional<double> low = match["low"] ? scalar_beside(match["low"], x) : 0;
  const std::optional<double> high = scalar_beside(match["high"], x);
  return low && high && *low <= *high ? ops::clip(x, *low, *high) : Expr();
}

}  // namespace

/// maximum(x, 0)  =>  relu(x)
/// minimum(maximum(x, low), high)  =>  clip(x, low, high)
/// clip(x, 0, 6)  =>  relu6(x)
Pass fuse_clip() {
  return rewrite(
      "fuse_clip", "Recognises relu, relu6 and clip spelled with minimum and maximum.",
      {{"maximum(x, 0) | clip(x, 0, none)", [](Match& m) { return is_float(m->dtype()) ? ops::relu(m["x"]) : Expr(); }},
       {"clip(x, 0, 6)", [](Match& m) { return is_float(m->dtype()) ? ops::relu6(m["x"]) : Expr(); }},
       {"minimum(maximum(x, $low) | relu(x), $high) | maximum(minimum(x, $high), $low) | relu(minimum(x, $high))"
        " | clip(relu(x), none, $high)",
        between_bounds}});
}

}  // namespace graphmill::passes
