#include "backends/coreml/neuralnetwork/converters.h"

#include "backends/coreml/forms.h"
#include "ops/arithmetic.h"

namespace graphmill::to_coreml {
namespace {

void check_blob(const Value& value) {
  object_unless(!value.type().is_list(), "a neural network has no lists");
  check_type(value.type());
}

/// The bounds of a `clip` may as well become infinite.
void check_doubles(const Op& op) {
  for (const Value* operand : op.is(ops::clip) ? Values() : op.operands()) {
    const Constant* doubles = operand && operand->type().holds(DType::Float64) ? operand->constant() : nullptr;
    object_unless(!doubles || doubles->statistics().largest_finite <= highest(DType::Float32),
                  "Core ML computes in float32, and a constant does not fit");
  }
}

}  // namespace

LayerConverters::LayerConverters(Target target) : target_(target) {
  add_control_converters(*this);
  add_elementwise_converters(*this);
  add_indexing_converters(*this);
  add_layer_converters(*this);
  add_layout_converters(*this);
  add_recurrent_converters(*this);
  add_window_converters(*this);
}

void LayerConverters::add(OpDefs defs, const Converter& converter) {
  for (const OpDef& def : defs) converters_[&def] = converter;
}

void LayerConverters::add_direct(const OpDef& def, std::string_view kind) {
  add({def}, [kind](Layers& layers) { return layers.add(kind, layers.operands()); });
}

Layers LayerConverters::layers_for(const Op& op) const {
  const auto converter = converters_.find(&op.def());
  object_unless(converter != converters_.end(), "a neural network has no equivalent of {}", op.name());
  for (const Value* result : op.results()) check_blob(*result);
  for (const auto& block : op.blocks()) {
    for (const Value* value : joined(block->inputs(), block->outputs())) {
      if (!is_placeholder(value)) check_blob(*value);
    }
  }
  check_doubles(op);
  Layers layers(op, target_);
  layers.results = converter->second(layers);
  const auto check = [](const Blobs& blobs) {
    for (const Blob& blob : blobs) {
      if (const auto* value = std::get_if<const Value*>(&blob.source)) check_blob(**value);
    }
  };
  for (const Layer& layer : layers.list) check(layer.inputs);
  check(layers.results);
  return layers;
}

Objection LayerConverters::objection(const Op& op) const {
  Objection objection = catch_objection([&] {
    layers_for(op);
    return Objection();
  });
  if (!objection.empty() && objection.way_out.empty()) objection.way_out = "try --to program, which expresses more";
  return objection;
}

}  // namespace graphmill::to_coreml
