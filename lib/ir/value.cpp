#include "ir/value.h"

#include "ir/op.h"

namespace graphmill {

void Use::set(Value* value) {
  if (value_) {
    *link_ = next_;
    if (next_) next_->link_ = link_;
  }
  value_ = value;
  if (user_) user_->is_stale = true;
  if (!value) return;
  link_ = &value->first_use_;
  next_ = std::exchange(*link_, this);
  if (next_) next_->link_ = &next_;
}

Value::Value(const Constant& constant)
    : constant_(std::make_unique<Constant>(constant)), type_(constant.dtype(), to_shape(constant.shape())) {}

void Value::set_type(Type type, std::optional<Shape> elements) {
  const auto as_type = [](const auto& dims) { return dims ? Type(DType::Int64, Shape(*dims)) : Type(); };
  const bool looks_the_same = type == type_ && as_type(elements) == as_type(elements_);
  type_ = std::move(type);  // even then, since its symbols may have other bounds
  elements_ = elements ? std::make_unique<Shape>(std::move(*elements)) : nullptr;
  if (looks_the_same) return;
  for (Op* user : users()) user->is_stale = true;
}

std::optional<double> Value::scalar() const {
  return constant_ && constant_->size() == 1 ? std::optional(constant_->load().item<double>()) : std::nullopt;
}

Shape Value::elements() const {
  constexpr int64_t most_unknowns = 1 << 12;
  if (constant_) return to_shape(constant_->load().values<int64_t>());
  if (elements_) return *elements_;
  const int64_t count = product(shape()).value();
  if (count > most_unknowns) throw NotKnown(fmt::format("needs a short list of integers, not {}", type_));
  return unknown_shape(count);
}

std::vector<Op*> Value::users() const {
  std::vector<Op*> users;
  for (const Use* use = first_use_; use; use = use->next()) {
    if (use->user()) users.push_back(use->user());
  }
  return users;
}

bool Value::is_block_output() const {
  for (const Use* use = first_use_; use; use = use->next()) {
    if (!use->user()) return true;
  }
  return false;
}

void Value::replace_uses_with(Value& other) {
  if (&other == this) return;
  while (first_use_) first_use_->set(&other);
}

Types types_of(const Values& values) {
  return map(values, [](const Value* value) { return value->type(); });
}

}  // namespace graphmill
