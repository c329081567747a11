#include "ops/formulas/control.h"

#include "ops/algebra.h"
#include "ops/control.h"
#include "ops/shaping.h"

namespace graphmill::formulas {

Exprs switched(const Expr& key, const Ints& cases, const std::function<Exprs(int64_t)>& branch) {
  if (cases.size() == 1) return branch(cases[0]);
  return key.builder().build_all(ops::cond, {ops::equal(key, cases.at(0))}, {},
                                 {[&](const Exprs&) { return branch(cases[0]); },
                                  [&](const Exprs&) { return switched(key, sublist(cases, 1), branch); }});
}

Exprs scan(const Exprs& states, const std::vector<Sequence>& sequences, const Builder::Body& step) {
  Builder& builder = sequences.at(0).tensor.builder();
  const Expr length = gathered(ops::shape(sequences[0].tensor), sequences[0].axis, 0);
  const auto body = [&](const Exprs& inputs) {
    const Expr& iteration = inputs[0];
    Exprs arguments = sublist(inputs, 1);
    for (const auto& [tensor, axis, is_reversed] : sequences)
      arguments.push_back(gathered(tensor, is_reversed ? length - 1 - iteration : iteration, axis));
    return Exprs(joined({builder.scalar(1, DType::Bool)}, step(arguments)));
  };
  return builder.build_all(ops::for_loop, joined({length, Expr()}, states), {}, {body});
}

}  // namespace graphmill::formulas
