#include "ops/normalisation.h"
#include "passes/common/graph.h"
#include "passes/fuse/spellings.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

Expr as_rms_norm(Match& match) {
  const Expr x = match["x"];
  const Ints axes = kept_axes(match.op("variance"));
  const std::optional<double> epsilon = scalar_beside(match["epsilon"], x);
  if (!epsilon || axes.empty() || axes != iota(axes[0], x.rank())) return {};
  return ops::rms_norm({x}, {{"axis", axes[0] - x.rank()}, {"epsilon", *epsilon}});
}

}  // namespace

/// x / sqrt(mean(x * x) + epsilon)  =>  rms_norm(x)
Pass fuse_rms_norm() {
  return rewrite("fuse_rms_norm", "Recognises RMS norm over the last axes.",
                 {{{over_deviation("x", fmt::format("variance: reduce_mean({})", square_of("x")))}, as_rms_norm}});
}

}  // namespace graphmill::passes
