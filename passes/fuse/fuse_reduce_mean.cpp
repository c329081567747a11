#include "ops/arithmetic.h"
#include "ops/reduction.h"
#include "passes/common/graph.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

Expr as_mean(Match& match) {
  const Op& sum = match.op("sum");
  const std::optional<double> number = scalar_beside(match["c"], match["sum"]);
  const auto count = static_cast<double>(product(picked(sum.shape(), sum.axes())).value());
  if (!number || count == 0 || !is_float(sum.dtype())) return {};
  if (!is_about(*number, match->is(ops::mul) ? 1 / count : count)) return {};
  return match.build(ops::reduce_mean, sum.operands(), sum.attributes());
}

}  // namespace

/// reduce_sum(x) / count  =>  reduce_mean(x)
Pass fuse_reduce_mean() {
  return rewrite("fuse_reduce_mean", "Recognises a mean spelled as a sum and a division.",
                 {{"real_div(sum: reduce_sum(_), $c) | mul(sum: reduce_sum(_), $c)", as_mean}});
}

}  // namespace graphmill::passes
