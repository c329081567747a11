#include "backends/coreml/neuralnetwork/layers.h"

namespace graphmill::to_coreml {

Blobs Layers::operands() const {
  return map(op_->operands(), [](const Value* operand) { return Blob(operand); });
}

void Layers::need_ios14(std::string_view what) {
  oldest_target = Target::IOS14;
  if (target_ >= oldest_target) return;
  throw ObjectionError({fmt::format("Core ML has {} from iOS14 on", what), "convert with --target iOS14", "iOS14"});
}

void Layers::need_floats() const {
  object_unless(is_float(op_->dtype()), "Core ML has it only for floats, not {}", op_->dtype());
}

void Layers::need_rank(int64_t least, int64_t most) const {
  object_unless(op_->rank() >= least && op_->rank() <= most, "its layer has only rank {} to {}, not that of {}", least,
                most, op_->type());
}

const Constant& Layers::need_constant(std::string_view operand) const {
  object_unless(op_->is_constant(operand), "its layer needs a constant for its {}", operand);
  return op_->constant(operand);
}

Blob Layers::add(std::string_view kind, Blobs inputs, Fields parameters) {
  return add({kind, std::move(inputs), std::move(parameters)})[0];
}

Blobs Layers::add(Layer layer) {
  if (coreml::message_type("Layer")[layer.kind].number >= coreml::first_layer_of_ios14) need_ios14();
  Blobs outputs;
  while (outputs.size() < layer.output_count) outputs.emplace_back(Blob::Own{output_count_++});
  list.push_back(std::move(layer));
  return outputs;
}

Blob Layers::reshaped(const Blob& x, const Shape& shape) {
  const Ints sizes = map(shape, [](const Dim& size) { return size.is_constant() ? size.value() : -1; });
  return add("reshapeStatic", {x}, {{"targetShape", sizes.empty() ? Ints{1} : sizes}});
}

Blob Layers::add_on_image(std::string_view kind, Blobs inputs, Fields parameters) {
  const Ints added = iota(op_->rank(), 4);
  if (added.empty()) return add(kind, std::move(inputs), std::move(parameters));
  for (Blob& input : inputs) input = add("expandDims", {input}, {{"axes", added}});
  return add("squeeze", {add(kind, std::move(inputs), std::move(parameters))}, {{"axes", added}});
}

}  // namespace graphmill::to_coreml
