#include "backends/onnx/form.h"

#include "formats/onnx/tensor_proto.h"
#include "tensor/deferred.h"

namespace graphmill::to_onnx {

Input::Input(Form node) : content_(std::make_shared<const Form>(std::move(node))) {}

const Constant* Input::constant() const {
  const auto* value = std::get_if<const Value*>(&content_);
  return value && *value ? (*value)->constant() : std::get_if<Constant>(&content_);
}

Type Input::type() const {
  if (const Constant* literal = constant()) return {literal->dtype(), to_shape(literal->shape())};
  if (const auto* value = std::get_if<const Value*>(&content_)) return *value ? (*value)->type() : Type();
  const Form& node = *std::get<std::shared_ptr<const Form>>(content_);
  if (node.dtype) return Type::unranked(*node.dtype);
  const Type first = node.inputs.at(0).type();
  return first.is_unknown() ? first : Type::unranked(first.dtype());
}

Input Input::as(DType dtype) const {
  if (is_absent() || type().holds(dtype)) return *this;
  if (const Constant* literal = constant()) return deferred::cast(*literal, dtype);
  return Form{.type = "Cast", .inputs = {*this}, .attributes = {{"to", dtype_to_onnx(dtype)}}, .dtype = dtype};
}

Input Input::shaped(const Ints& shape) const {
  if (is_absent() || (type().has_rank() && type().shape() == to_shape(shape))) return *this;
  if (const Constant* literal = constant()) return literal->reshaped(shape);
  return Form{"Reshape", {*this, Tensor::vector(shape)}};
}

Form& Form::with(std::string name, const Attribute& value, const Attribute& fallback) {
  if (value != fallback) attributes.push_back({std::move(name), value});
  return *this;
}

Form& Form::from_opset(int64_t opset, bool applies) {
  if (applies) since = std::max(since, opset);
  return *this;
}

Inputs inputs_of(const Op& op) {
  const Values operands = op.operands();
  return {operands.begin(), operands.end()};
}

void Table::direct(const OpDef& def, const std::string& type) {
  add(def, [type](const Op& op, int64_t) { return Form{type, inputs_of(op), op.attributes()}; });
}

const Exporter* Table::find(const OpDef& def) const {
  const auto found = exporters_.find(&def);
  return found == exporters_.end() ? nullptr : &found->second;
}

}  // namespace graphmill::to_onnx
