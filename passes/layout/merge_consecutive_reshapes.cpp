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
  const bool has_axis = op.is(ops::layer_norm) || op.is(ops::rms_norm) || op.is(ops::softmax);
  return op.is(ops::linear) || (has_axis && op.integer("axis") == -1);
}

Expr around_rows(Match& match) {
  constexpr std::size_t most_ops = 8;
  std::vector<const Op*> steps;
  Value* rows = match->operand(0);
  for (; !is_view(rows->producer()); rows = rows->producer()->operand(0)) {
    const Op* step = rows->producer();
    if (!step || steps.size() == most_ops || !rows->has_one_use() || !works_on_rows(*step)) return {};
    steps.insert(steps.begin(), step);
  }
  Expr x = match.use(rows->producer()->operand(0));
  if (steps.empty() || !rows->has_one_use() || x.rank() == 0 || rows->rank() == 0) return {};
  if (x.dim(-1) != rows->shape().back()) return {};
  for (const Op* step : steps) {
    match.set_origin(step->shared_origin());
    x = match.build(step->def(), joined({x.get()}, sublist(step->operands(), 1)), step->attributes());
  }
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
