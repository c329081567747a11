#include "backends/coreml/neuralnetwork/converters.h"
#include "backends/coreml/neuralnetwork/weight_params.h"
#include "backends/coreml/weights.h"
#include "lower/matmul.h"
#include "lower/normalisation.h"
#include "ops/activation.h"
#include "ops/coreml.h"
#include "ops/linear.h"
#include "ops/normalisation.h"
#include "ops/quantisation.h"
#include "tensor/strided.h"

namespace graphmill::to_coreml {
namespace {

/// Layers share no weights, so a matrix that several ops read stays a blob, unless it multiplies a vector.
std::optional<Fields> own_weights(const Op& op, const Value& matrix, const Ints& perm) {
  const bool suits = matrix.rank() == 2 && is_float(matrix.dtype()) && op.type().dim(-1).is_constant();
  return suits && (matrix.has_one_use() || op.rank() == 1) ? weights_of(matrix, 0, perm) : std::nullopt;
}

Blob add_dense(Layers& layers, const Fields& weights, const Constant* bias) {
  const int64_t inputs = layers->type().dim(-1).value();
  const int64_t outputs = layers->result().type().dim(-1).value();
  Fields parameters{{"weights", weights}};
  if (bias) parameters.add({{"hasBias", true}, {"bias", plain_weights(*bias)}});
  if (layers->rank() <= 3)  // past that, this layer would flatten its input
    return layers.add("innerProduct", {layers["x"]},
                      parameters.add({{"inputChannels", inputs}, {"outputChannels", outputs}}));
  return layers.add("batchedMatmul", {layers["x"]},
                    parameters.add({{"weightMatrixFirstDimension", inputs}, {"weightMatrixSecondDimension", outputs}}));
}

Blob convert_linear(Layers& layers) {
  const std::optional<Fields> weights = own_weights(*layers, *layers->operand("weight"), {});
  if (weights && layers->is_constant("bias"))
    return add_dense(layers, *weights, layers->has("bias") ? &layers->constant("bias") : nullptr);
  object_unless(weights || layers->rank() > 1, "Core ML needs matrices");
  const Blob product = weights ? add_dense(layers, *weights, nullptr)
                               : layers.add("batchedMatmul", {layers["x"], layers["weight"]}, {{"transposeB", true}});
  return layers->has("bias") ? layers.add("addBroadcastable", {product, layers["bias"]}) : product;
}

Blob convert_matmul(Layers& layers) {
  const bool turns_y = layers->flag("transpose_y");
  const std::optional<Fields> weights = own_weights(*layers, *layers->operand("y"), turns_y ? Ints() : Ints{1, 0});
  if (weights && !layers->flag("transpose_x")) return add_dense(layers, *weights, nullptr);
  object_unless(!lowering::multiplies_vectors(*layers), "Core ML needs matrices");
  return layers.add("batchedMatmul", layers.operands(),
                    {{"transposeA", layers->flag("transpose_x")}, {"transposeB", turns_y}});
}

/// These layers run only if the weight is read as a blob. A layer that has it among its parameters takes it as it is.
Blob convert_compressed(Layers& layers) {
  const Value& result = layers->result();
  layers.need_rank(1);
  object_unless(is_stored(result), "a neural network compresses only weights");
  if (const std::optional<Fields> whole = weights_of(result, std::nullopt))
    return layers.add("loadConstantND", {}, {{"shape", fixed(result.shape())}, {"data", *whole}});
  object_unless(layers->is(ops::dequantize) && weights_of(result, layers->axis()),
                "a neural network has one table for a weight, or codes of up to 8 bits with a scale for each channel");
  Ints channels(layers->rank() - layers->axis(), 1);
  channels[0] = layers->constant("scale").size();
  const auto along_axis = [&](std::string_view operand) { return layers->constant(operand).reshaped(channels); };
  const Blob centred = layers->has("zero_point")
                           ? layers.add("subtractBroadcastable", {layers["x"], along_axis("zero_point")})
                           : layers["x"];
  return layers.add("multiplyBroadcastable", {centred, along_axis("scale")});
}

Expr expand_weight(Rewriter& op) { return is_stored(op->result()) ? op.constant(decompressed(op->result())) : Expr(); }

Fields parameter_or(Layers& layers, std::string_view operand, float fallback, const Ints& shape) {
  return plain_weights(layers->has(operand) ? layers.need_constant(operand)
                                            : broadcast(Tensor::scalar(fallback), shape));
}

Blob convert_channel_norm(Layers& layers) {
  layers.need_rank(2, 4);
  const int64_t channels = layers->shape()[1].value();
  Fields parameters{{"channels", channels},
                    {"epsilon", std::max(layers->real("epsilon"), 1e-37)},  // 0 would stand for the default
                    {"gamma", parameter_or(layers, "gamma", 1, {channels})},
                    {"beta", parameter_or(layers, "beta", 0, {channels})}};
  if (layers->is(ops::instance_norm)) {
    parameters.add({{"computeMeanVar", true}, {"instanceNormalization", true}});
  } else {
    parameters.add({{"mean", plain_weights(layers.need_constant("mean"))},
                    {"variance", plain_weights(layers.need_constant("variance"))}});
  }
  return layers.add_on_image("batchnorm", {layers["x"]}, parameters);
}

Blob convert_layer_norm(Layers& layers) {
  const Ints shape = fixed(sublist(layers->shape(), layers->axis()));
  return layers.add("layerNormalization", {layers["x"]},
                    {{"normalizedShape", shape},
                     {"eps", layers->real("epsilon")},
                     {"gamma", parameter_or(layers, "gamma", 1, shape)},
                     {"beta", parameter_or(layers, "beta", 0, shape)}});
}

Blob convert_local_response(Layers& layers) {
  layers.need_rank(3, 4);
  object_unless(layers->integer("size") % 2 == 1, "Core ML does not say where a window of even size lies");
  object_unless(layers->real("k") > 0, "its layer needs a positive k");
  return layers.add_on_image("lrn", {layers["x"]},
                             {{"alpha", layers->real("alpha")},
                              {"beta", layers->real("beta")},
                              {"localSize", layers->integer("size")},
                              {"k", layers->real("k")}});
}

}  // namespace

void add_layer_converters(LayerConverters& converters) {
  namespace native = ops::coreml;
  converters.add({ops::linear}, convert_linear);
  converters.add({ops::matmul}, convert_matmul);
  converters.add({ops::dequantize, native::lut_to_dense}, convert_compressed);
  converters.add({ops::batch_norm, ops::instance_norm}, convert_channel_norm);
  converters.add({ops::layer_norm}, convert_layer_norm);
  converters.add({ops::local_response_norm}, convert_local_response);
  converters.add({ops::softmax},
                 [](Layers& layers) { return layers.add("softmaxND", {layers["x"]}, {{"axis", layers->axis()}}); });

  LoweringTable& lowerings = converters.lowerings;
  lowerings.add({ops::matmul}, lowering::matmul_of_matrices);
  lowerings.add({ops::layer_norm}, lowering::separate_affine);
  lowerings.add({ops::dequantize, native::lut_to_dense, native::sparse_to_dense, native::sparse_dequantize,
                 native::sparse_lut_to_dense},
                expand_weight);
}

}  // namespace graphmill::to_coreml
