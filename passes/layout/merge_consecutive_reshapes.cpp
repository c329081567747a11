#include "ops/activation.h"
#include "ops/linear.h"
#include "ops/normalisation.h"
#include "ops/shaping.h"
#include "passes/common/graph.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

Expr one_view(Match& match) { return viewed(match["x"], match->result().shape()); }

Exprs same_reshape_of_source(Match& match) {
  const auto is_positive = [](const Dim& size) { return size == -1 || surely_at_most(1, size); };
  const bool copies_sizes = match->flag("copy_zeros") && !std::ranges::all_of(match->elements("shape"), is_positive);
  return copies_sizes ? Exprs() : match.rebuild({{"x", match["x"]}});
}

/// Whether the op treats each row of its first operand alike, so that it does not care how the rows are arranged.
bool works_on_rows(const Op& op) {
  const auto is_row = [](const Value* value) { return !value || value->rank() <= 1; };
  if (op.def().is_elementwise) return std::ranges::all_of(sublist(op.operands(), 1), is_row);
  if (op.is(ops::matmul)) return op.type("y").has_rank() && op.rank("y") == 2 && !op.flag("transpose_x");
  const bool has_axis = op.is(ops::layer_norm) || op.is(ops::rms_norm) || op.is(ops::softmax);
  return op.is(ops::linear) || ignores_order(op) || (has_axis && op.integer("axis") == -1);
}

Expr around_rows(Match& match) {
  const Chain chain(*match->operand(0), [](const Op& op) { return op.result().has_one_use() && works_on_rows(op); });
  const Value& rows = *chain.source;
  if (chain.steps.empty() || !is_view(rows.producer()) || !rows.has_one_use()) return {};
  Expr x = match.use(rows.producer()->operand(0));
  if (x.rank() == 0 || rows.rank() == 0 || x.dim(-1) != rows.shape().back()) return {};
  x = chain.applied_to(x);
  match.set_origin(match->shared_origin());
  return viewed(x, match->result().shape());
}

}  // namespace

/// reshape(squeeze(x))  =>  reshape(x)
/// reshape(relu(linear(reshape(x))))  =>  reshape(relu(linear(x))), where the first reshape keeps the last axis
Pass merge_consecutive_reshapes() {
  const std::string inner = "reshape*(x) | squeeze*(x) | expand_dims*(x)";
  return rewrite("merge_consecutive_reshapes",
                 "Makes one op of a run of reshape, squeeze and expand_dims, also across ops that work row by row.",
                 {{{view_of(inner)}, one_view},
                  {{fmt::format("reshape({})", inner)}, same_reshape_of_source},
                  {{view_of("_")}, around_rows}});
}

}  // namespace graphmill::passes
