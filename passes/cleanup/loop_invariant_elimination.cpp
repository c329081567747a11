#include "ops/control.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

Exprs without_invariants(Match& loop) {
  // In a for_loop's block, the iteration comes before the variables and the verdict before their next values.
  const int64_t offset = loop->is(ops::for_loop) ? 1 : 0;
  const Block& body = *loop->blocks().back();
  const Values now = sublist(body.inputs(), offset);
  const Values next = sublist(body.outputs(), offset);
  const Exprs start = loop.variadic_operands();
  Ints varying = iota(0, std::ssize(start));
  std::erase_if(varying, [&](int64_t i) { return next[i] == now[i] || next[i] == start[i].get(); });
  if (varying.size() == start.size()) return {};

  // Both give back what follows the variables: a for_loop's stacks.
  const auto shortened = [&](const Exprs& all) {
    return joined(picked(all, varying), sublist(all, std::ssize(start)));
  };
  const auto completed = [&](const Exprs& some) {
    Exprs all = joined(start, sublist(some, std::ssize(varying)));
    for (std::size_t i = 0; i < varying.size(); ++i) all[varying[i]] = some[i];
    return all;
  };
  const auto copy_of = [&](const std::unique_ptr<Block>& block) -> Builder::Body {
    return [&, original = block.get()](const Exprs& inputs) -> Exprs {
      const Exprs arguments = joined(sublist(inputs, 0, offset), completed(sublist(inputs, offset)));
      Exprs outputs = loop.inline_block(*original, arguments, Builder::Names::Keep);
      if (original != &body) return outputs;
      return joined(sublist(outputs, 0, offset), shortened(sublist(outputs, offset)));
    };
  };
  const Exprs operands = joined(sublist(loop.operands(), 0, 2 * offset), shortened(start));
  return completed(loop.build_all(loop->def(), operands, {}, map(loop->blocks(), copy_of)));
}

}  // namespace

/// a, b = loop(a0, b0) { (a, b) -> f(a, b), b }  =>  a = loop(a0) { (a) -> f(a, b0) }; b = b0
Pass loop_invariant_elimination() {
  return rewrite("loop_invariant_elimination", "Stops a loop from carrying the variables that it does not change.",
                 {{"while_loop() | for_loop()", without_invariants}});
}

}  // namespace graphmill::passes
