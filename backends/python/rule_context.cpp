#include "backends/python/rule_context.h"

namespace graphmill::python {

namespace {

/// 1e-12, rather than all the digits that it has after a round trip through single precision.
Attribute shortest(const Attribute& attribute, const Op& op) {
  const auto* real = attribute.get_if<double>();
  const bool is_single = real && static_cast<float>(*real) == *real && !op.result().type().holds(DType::Float64);
  return is_single ? Attribute(static_cast<float>(*real)) : attribute;
}

}  // namespace

Code RuleContext::operator[](std::string_view operand) const {
  const Value* value = op_->operand(operand);
  if (!value) return "None";
  const bool is_index = op_->def().spec_at(op_->def().position_of(operand)).role == OperandSpec::Role::Index;
  const Code tensor = emitter_->tensor(*value);
  return is_index && !value->type().holds(DType::Int64) ? cast(tensor, DType::Int64) : tensor;
}

bool RuleContext::is_number(std::string_view operand) const {
  const Value* value = op_->operand(operand);
  if (!value->type().is_fixed() || product(value->shape()) != 1 || value->dtype() == DType::Bool) return false;
  const auto gives_the_rank = [&](const Value* other) {
    return other && other != value && other->type().has_rank() && other->rank() >= value->rank();
  };
  return !is_named_weight(*value) && emitter_->known_numbers(*value) &&
         (value->rank() == 0 || std::ranges::any_of(op_->operands(), gives_the_rank));
}

Code RuleContext::unpacked(std::string_view operand) const {
  if (op_->def().spec_at(op_->def().position_of(operand)).count == OperandSpec::Count::Many)
    return listed(map(op_->variadic_operands(), [&](const Value* value) { return emitter_->tensor(*value); }));
  return op_->type(operand).is_fixed() ? listed(numbers(operand)) : fill("*{}.tolist()", {(*this)[operand]});
}

Code RuleContext::operator()(std::string_view pattern, const Codes& pieces) const {
  std::size_t next = 0;
  auto numbers_left = std::ranges::count(pattern, '?');
  numbers_left -= numbers_left > 1 ? 1 : 0;
  return expand(pattern, [&](std::string_view key) -> Code {
    if (key.empty()) return pieces.at(next++);
    const std::string_view name = key.substr(1);
    if (key[0] == '?') return op_->has(name) && is_number(name) && numbers_left-- > 0 ? number(name) : (*this)[name];
    if (key[0] == '#') return number(name);
    if (key[0] == '*') return unpacked(name);
    if (key == "new") return emitter_->placement(op_->result().dtype());
    if (op_->def().has_operand(key)) return (*this)[key];
    if (const Attribute* attribute = find_attribute(op_->attributes(), key))
      return attribute_literal(shortest(*attribute, *op_));
    return Code(emitter_->framework().words.at(key));
  });
}

Code RuleContext::use(std::string_view word, const Codes& pieces) const {
  return (*this)(emitter_->framework().words.at(word), pieces);
}

Code RuleContext::size(int64_t axis) const {
  const Dim size = op_->type().has_rank() ? op_->type().dim(axis) : Dim::unknown();
  if (size.is_constant() || (size.symbol() && size.is_global()))
    return emitter_->read_size(*op_->operand(0), normal_axis(axis, op_->rank()));
  return fill("{}.shape[{}]", {emitter_->tensor(*op_->operand(0)), std::to_string(axis)});
}

Code RuleContext::cast(const Code& tensor, DType dtype) const { return use("cast", {tensor, emitter_->dtype(dtype)}); }

Code RuleContext::layer(std::string_view type, Codes arguments, const std::vector<Slot>& slots) const {
  const Framework& framework = emitter_->framework();
  if (const DType dtype = op_->result().dtype(); dtype != DType::Float32) {
    if (!is_float(dtype) || !framework.words.contains("layer_type")) return "";
    arguments.push_back(use("layer_type", {framework.dtype(dtype)}));
  }
  const std::optional<int> id = emitter_->weights.layer(*op_, invocation(type, arguments), slots);
  return id ? member_code(*id) : "";
}

}  // namespace graphmill::python
