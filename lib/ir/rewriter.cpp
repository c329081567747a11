#include "ir/rewriter.h"

#include <ranges>

#include "ir/infer.h"

namespace graphmill {

Exprs Rewriter::rebuild(const Changes& operands, const Attributes& attributes) {
  Operands all = op_->operands();
  for (const auto& [name, operand] : operands) all.at(op_->def().position_of(name)) = operand;
  const std::vector<Body> blocks = map(op_->blocks(), [&](const auto& block) -> Body {
    return [this, original = block.get()](const Exprs& inputs) { return inline_block(*original, inputs, Names::Keep); };
  });
  return build_all(op_->def(), all, updated(op_->attributes(), attributes), blocks);
}

Op* Rewriter::replace(const Exprs& results) {
  for (std::size_t i = 0; i < op_->result_count(); ++i) {
    Value& old = op_->result(i);
    if (!old.is_used()) continue;
    require(i < results.size() && results[i], "result {} is read, but nothing replaces it", i);
    Value& fresh = *results[i];
    require(may_equal(fresh.type(), old.type()), "{} cannot replace {}", fresh.type(), old.type());
    if (fresh.name.empty()) fresh.name = old.name;
    if (fresh.producer() && !fresh.has_symbolic_elements()) {
      fresh.set_type(program().with_fresh_symbols(sharpened(fresh.type(), old.type().without_local_dims())));
    }
    old.replace_uses_with(fresh);
  }
  Op* const following = op_->next();
  const Values operands = op_->operands();
  program().erase(*op_);
  for (Op* op : added() | std::views::reverse) program().erase_if_dead(*op);
  for (const Value* operand : operands) {
    if (operand && operand->producer()) program().erase_if_dead(*operand->producer());
  }
  const auto first = std::ranges::find_if(added(), &Op::parent);
  return first == added().end() ? following : *first;
}

void Rewriter::discard() {
  for (Op* op : added() | std::views::reverse) {
    if (op->parent()) program().erase(*op);
  }
}

}  // namespace graphmill
