#include "ops/activation.h"
#include "ops/algebra.h"
#include "ops/shaping.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

/// What a broadcast_to or a fill spreads out.
Expr unspread(const Expr& x) {
  if (const Op* op = x.made_by(ops::broadcast_to)) return x.builder().use(op->operand("x"));
  const Op* op = x.made_by(ops::fill);
  return op && op->is_constant("value") ? x.builder().constant(op->constant("value").reshaped({})) : Expr();
}

Expr with_smaller_operand(Match& match) {
  if (!match->def().is_elementwise || match->is(ops::clip) || match->is(ops::prelu)) return {};
  for (std::size_t i = 0; i < match->operand_count(); ++i) {
    Exprs operands = match.operands();
    operands[i] = unspread(operands[i]);
    if (!operands[i]) continue;
    Shape shape;
    for (const Expr& operand : operands) shape = broadcast(shape, operand.shape());
    if (shape == match->result().shape()) return match.build(match->def(), operands, match->attributes());
  }
  return {};
}

}  // namespace

/// add(x: [n, 3], broadcast_to(y, [n, 3]))  =>  add(x, y)
Pass remove_redundant_broadcasts() {
  return rewrite("remove_redundant_broadcasts",
                 "Leaves to an element-wise op the broadcasting that it would do anyway.",
                 {{"_", with_smaller_operand}});
}

}  // namespace graphmill::passes
