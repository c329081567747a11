#include "lower/loops.h"

#include "ops/algebra.h"
#include "ops/control.h"

namespace graphmill::lowering {

Exprs unroll(Rewriter& op, int64_t max_iterations) {
  if (!ops::runs_every_trip(*op)) return {};
  const int64_t iterations = op->integer("trips");
  if (iterations < 1 || iterations > max_iterations) return {};
  Exprs variables = op.variadic_operands();
  const int64_t first_stack = 1 + std::ssize(variables);
  std::vector<Exprs> stacks(op->result_count() - variables.size());
  for (const int64_t iteration : iota(0, iterations)) {
    const Exprs next = op.inline_block(op->block(0), joined({op.constant(Tensor::scalar(iteration))}, variables));
    variables = sublist(next, 1, first_stack);
    for (std::size_t i = 0; i < stacks.size(); ++i) stacks[i].push_back(next[first_stack + i]);
  }
  return joined(variables, map(stacks, [](const Exprs& slices) { return stacked(slices, 0); }));
}

Exprs stack_vectors_for_scalars(Rewriter& op) {
  const Values outputs = op->block(0).outputs();
  Ints scalars = iota(1 + std::ssize(op->variadic_operands()), std::ssize(outputs));
  std::erase_if(scalars, [&](int64_t i) { return outputs[i]->rank() > 0; });
  if (scalars.empty()) return {};
  const auto body = [&](const Exprs& inputs) {
    Exprs next = op.inline_block(op->block(0), inputs, Builder::Names::Keep);
    for (const int64_t i : scalars) next[i] = reshaped(next[i], {1});
    return next;
  };
  Exprs results = op.build_all(ops::for_loop, op.operands(), {}, {body});
  for (const int64_t i : scalars) results[i - 1] = squeezed(results[i - 1], {1});
  return results;
}

Exprs while_as_for(Rewriter& op) {
  const auto condition = [&](const Exprs& variables) { return op.inline_block(op->block(0), variables).at(0); };
  const auto body = [&](const Exprs& inputs) {
    const Exprs next = op.inline_block(op->block(1), sublist(inputs, 1));
    return Exprs(joined({condition(next)}, next));
  };
  const Exprs operands = joined({Expr(), condition(op.operands())}, op.operands());
  return op.build_all(ops::for_loop, operands, {}, {body});
}

}  // namespace graphmill::lowering
