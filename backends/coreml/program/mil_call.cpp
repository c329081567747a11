#include "backends/coreml/program/mil_call.h"

#include "ir/fold.h"

namespace graphmill::to_coreml {
namespace {

Tensor as_int32(const Tensor& integers) { return integers.cast(DType::Int32, Overflow::Saturate); }

/// An epsilon that rounded to 0 would no longer keep a division finite.
Tensor as_float(double number, DType dtype) {
  constexpr double least_float16 = 0x1p-24;
  const bool would_vanish = dtype == DType::Float16 && number != 0 && std::abs(number) < least_float16;
  return Tensor::scalar(would_vanish ? std::copysign(least_float16, number) : number, dtype);
}

}  // namespace

MilCall::MilCall(const Op& op, Target target)
    : type(op.name().substr(op.name().find('.') + 1)), op_(&op), target_(target) {}

void MilCall::need(Target oldest, std::string_view what) const {
  if (is_from(oldest)) return;
  throw ObjectionError({fmt::format("Core ML has {} from {} on", what, oldest),
                        fmt::format("convert with --target {}", oldest), fmt::to_string(oldest)});
}

void MilCall::need_floats() const {
  object_unless(is_float(op_->dtype()), "Core ML has it only for floats, not {}", op_->dtype());
}

void MilCall::need_numbers() const { object_unless(op_->dtype() != DType::Bool, "Core ML does not have it for bool"); }

void MilCall::need_rank(int64_t least, int64_t most) const {
  object_unless(op_->rank() >= least && op_->rank() <= most, "Core ML has it only at rank {} to {}, not for {}", least,
                most, op_->type());
}

void MilCall::need_weight(std::string_view operand) const {
  object_unless(!op_->has(operand) || is_stored(*op_->operand(operand)), "Core ML needs a constant for its {}",
                operand);
}

void MilCall::pass(std::string_view name, const Values& values) {
  std::vector<Item> items;
  for (const Value* value : values) {
    if (!value) return;
    check_type(value->type());
    items.emplace_back(Read{value, stored_type(value->dtype())});
  }
  arguments.push_back({name, std::move(items)});
}

void MilCall::pass_all() { pass_all_with_weights(op_->operand_count()); }

void MilCall::pass_all_with_weights(std::size_t free_operands) {
  for (std::size_t i = 0; i < op_->operand_count(); ++i) {
    if (i >= free_operands) need_weight(op_->def().operands[i].name);
    pass(op_->def().operands[i].name);
  }
}

void MilCall::set(std::string_view name, const Attribute& value) {
  if (const auto* text = value.get_if<std::string>()) return arguments.push_back({name, {*text}});
  if (const auto* flag = value.get_if<bool>()) return set_constant(name, Tensor::scalar(*flag));
  if (const auto* integer = value.get_if<int64_t>()) return set_constant(name, as_int32(Tensor::scalar(*integer)));
  if (const auto* integers = value.get_if<Ints>()) return set_constant(name, as_int32(Tensor::vector(*integers)));
  set_constant(name, as_float(value.get<double>(), stored_type(op_->result().dtype())));
}

void MilCall::copy(std::initializer_list<std::string_view> attributes) {
  for (const std::string_view name : attributes) set(name, op_->attribute(name));
}

}  // namespace graphmill::to_coreml
