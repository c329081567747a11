#include "backends/onnx/node_spec.h"

#include "formats/onnx/tensor_proto.h"
#include "lower/objection.h"
#include "tensor/deferred.h"

namespace graphmill::to_onnx {

Input::Input(NodeSpec node) : content_(std::make_shared<const NodeSpec>(std::move(node))) {}

const Constant* Input::constant() const {
  const auto* value = std::get_if<const Value*>(&content_);
  return value && *value ? (*value)->constant() : std::get_if<Constant>(&content_);
}

Type Input::type() const {
  if (const Constant* literal = constant()) return {literal->dtype(), to_shape(literal->shape())};
  if (const auto* value = std::get_if<const Value*>(&content_)) return *value ? (*value)->type() : Type();
  const NodeSpec& node = *std::get<std::shared_ptr<const NodeSpec>>(content_);
  if (node.dtype) return Type::unranked(*node.dtype);
  const Type first = node.inputs.at(0).type();
  return first.is_unknown() ? first : Type::unranked(first.dtype());
}

Input Input::as(DType dtype) const {
  if (is_absent() || type().holds(dtype)) return *this;
  if (const Constant* literal = constant()) return deferred::cast(*literal, dtype);
  return NodeSpec{.type = "Cast", .inputs = {*this}, .attributes = {{"to", element_type(dtype)}}, .dtype = dtype};
}

Input Input::shaped(const Ints& shape) const {
  if (is_absent() || (type().has_rank() && type().shape() == to_shape(shape))) return *this;
  if (const Constant* literal = constant()) return literal->reshaped(shape);
  return NodeSpec{"Reshape", {*this, Tensor::vector(shape)}};
}

NodeSpec& NodeSpec::with(std::string name, const Attribute& value, const Attribute& fallback) {
  if (value != fallback) attributes.push_back({std::move(name), value});
  return *this;
}

NodeSpec& NodeSpec::from_opset(int64_t opset, bool applies) {
  if (applies) since = std::max(since, opset);
  return *this;
}

int element_type(DType dtype) {
  object_unless(is_onnx_dtype(dtype), "ONNX has no element type {}", dtype);
  return dtype_to_onnx(dtype);
}

}  // namespace graphmill::to_onnx
