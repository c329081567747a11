#include "backends/coreml/program/call.h"

#include "ir/fold.h"
#include "ops/arithmetic.h"
#include "ops/math.h"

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

DType stored_type(DType dtype) {
  if (dtype == DType::Bool || dtype == DType::Float16) return dtype;
  return is_float(dtype) ? DType::Float32 : DType::Int32;
}

bool is_empty(const Value* value) { return value && value->type().has_rank() && contains(value->shape(), 0); }

bool is_weight(const Value& value) {
  const Op* producer = value.producer();
  return value.constant() || (producer && producer->def().decompresses && has_constant_operands(*producer));
}

bool is_natural(const Value& value) {
  const auto is_natural_constant = [](const Value* x) { return x->constant() && x->constant()->statistics().min >= 0; };
  const auto is_size = [](const Dim& element) { return surely_at_most(0, element); };
  if (value.has_symbolic_elements() && std::ranges::all_of(value.elements(), is_size)) return true;
  if (is_unsigned(value.dtype())) return true;
  const Op* op = value.producer();
  while (op && op->is(ops::cast) && is_float(op->result().dtype())) op = op->operand(0)->producer();
  if (!op) return is_natural_constant(&value);
  return op->is(ops::abs) || (op->is(ops::maximum) && std::ranges::any_of(op->operands(), is_natural_constant));
}

void check_type(const Type& type) {
  const int64_t most = highest_rank - (type.is_list() ? 1 : 0);
  require(type.rank() <= most, "Core ML has no rank above {}, as in {}", most, type);
  require(!type.is_list() || type.rank() > 0, "Core ML has no lists of scalars");
  for (const Dim& size : type.shape()) {
    require(size != 0, "Core ML has no empty tensors, such as {}", type);
    require(!surely_at_most(largest_dim + 1, size), "{} is too large for Core ML", type);
  }
}

Call::Call(const Op& op, Target target) : type(op.name().substr(op.name().find('.') + 1)), op_(&op), target_(target) {}

void Call::need(Target oldest, std::string_view what) const {
  require(is_from(oldest), "Core ML has {} from {} on; convert with --target {}", what, oldest, oldest);
}

void Call::need_floats() const {
  require(is_float(op_->dtype()), "Core ML has it only for floats, not {}", op_->dtype());
}

void Call::need_numbers() const { require(op_->dtype() != DType::Bool, "Core ML does not have it for bool"); }

void Call::need_rank(int64_t least, int64_t most) const {
  require(op_->rank() >= least && op_->rank() <= most, "Core ML has it only at rank {} to {}, not for {}", least, most,
          op_->type());
}

void Call::need_weight(std::string_view operand) const {
  require(!op_->has(operand) || is_weight(*op_->operand(operand)), "Core ML needs a constant for its {}", operand);
}

void Call::pass(std::string_view name, const Values& values) {
  std::vector<Item> items;
  for (const Value* value : values) {
    if (!value) return;
    check_type(value->type());
    items.emplace_back(Read{value, stored_type(value->dtype())});
  }
  arguments.push_back({name, std::move(items)});
}

void Call::pass_all() { pass_all_with_weights(op_->operand_count()); }

void Call::pass_all_with_weights(std::size_t free_operands) {
  for (std::size_t i = 0; i < op_->operand_count(); ++i) {
    if (i >= free_operands) need_weight(op_->def().operands[i].name);
    pass(op_->def().operands[i].name);
  }
}

void Call::set(std::string_view name, const Attribute& value) {
  if (const auto* text = value.get_if<std::string>()) return arguments.push_back({name, {*text}});
  if (const auto* flag = value.get_if<bool>()) return set_constant(name, Tensor::scalar(*flag));
  if (const auto* integer = value.get_if<int64_t>()) return set_constant(name, as_int32(Tensor::scalar(*integer)));
  if (const auto* integers = value.get_if<Ints>()) return set_constant(name, as_int32(Tensor::vector(*integers)));
  set_constant(name, as_float(value.get<double>(), stored_type(op_->result().dtype())));
}

void Call::copy(std::initializer_list<std::string_view> attributes) {
  for (const std::string_view name : attributes) set(name, op_->attribute(name));
}

}  // namespace graphmill::to_coreml
