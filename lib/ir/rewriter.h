#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "ir/builder.h"

namespace graphmill {

/// A Builder placed before one op, to build what replaces it: `op["x"]` is an operand, and `op->axis()` asks the op.
class Rewriter : public Builder {
 public:
  using Changes = std::vector<std::pair<std::string_view, Operand>>;

  Rewriter(Program& program, Op& op) : Builder(program, op), op_(&op) {}

  Op& operator*() const { return *op_; }
  Op* operator->() const { return op_; }
  /// Empty if it is absent.
  Expr operator[](std::string_view operand) { return use(op_->operand(operand)); }
  Exprs operands() { return use(op_->operands()); }
  Exprs variadic_operands() { return use(op_->variadic_operands()); }

  /// The same op, with some of its operands or attributes changed.
  Exprs rebuild(const Changes& operands, const Attributes& attributes = {});

  /// Puts `results` in place of the op's own, and erases it along with whatever is then dead. A result that nothing
  /// reads may be empty. Returns the first op that is new, or else the one that followed.
  Op* replace(const Exprs& results);
  /// Erases what was built.
  void discard();

 private:
  Op* op_;
};

}  // namespace graphmill
