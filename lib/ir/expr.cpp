#include "ir/expr.h"

namespace graphmill {

Value& Expr::operator*() const {
  require(value_ != nullptr, "a required operand is missing");
  return *value_;
}

Builder& Expr::builder() const {
  require(builder_ != nullptr, "a required operand is missing");
  return *builder_;
}

Op* Expr::made_by(const OpDef& def) const {
  Op* producer = value_ ? value_->producer() : nullptr;
  return producer && producer->is(def) ? producer : nullptr;
}

Values Exprs::values() const {
  return map(*this, [](const Expr& expr) { return expr.get(); });
}

}  // namespace graphmill
