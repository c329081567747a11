#include "frontends/coreml/neuralnetwork/layer.h"
#include "ops/activation.h"
#include "ops/algebra.h"
#include "ops/linear.h"
#include "ops/normalisation.h"
#include "ops/reduction.h"

namespace graphmill::from_coreml {
namespace {

using namespace ops;

/// With `int8DynamicQuantize`, Core ML also rounds the input, in a way that Apple does not give.
Expr dense(const Layer& layer, const Expr& x, int64_t outputs, int64_t inputs) {
  return linear({x, layer.weights("weights", {outputs, inputs}), layer.bias({outputs})});
}

Expr inner_product(const Layer& layer) {
  const Expr x = layer[0];
  const int64_t inputs = layer->size("inputChannels");
  const int64_t outputs = layer->size("outputChannels");
  if (x.rank() < 4) return dense(layer, x, outputs, inputs);
  return unsqueezed(dense(layer, reshaped(x, joined(sublist(x.shape(), 0, -3), {inputs})), outputs, inputs), {-2, -1});
}

/// A vector becomes a matrix, and stays one.
Expr batched_product(const Layer& layer) {
  if (layer.input_count() == 1)
    return dense(layer, layer[0], layer->size("weightMatrixSecondDimension"),
                 layer->size("weightMatrixFirstDimension"));
  const Expr a = layer[0];
  const Expr b = layer[1];
  return matmul({a.rank() == 1 ? unsqueezed(a, {0}) : a, b.rank() == 1 ? unsqueezed(b, {1}) : b},
                {{"transpose_x", layer->flag("transposeA")}, {"transpose_y", layer->flag("transposeB")}});
}

Expr dot(const Layer& layer) {
  const Expr a = layer[0];
  const Expr b = layer[1];
  const Expr sum = reduced(reduce_sum, a * b, {-3});
  if (!layer->flag("cosineSimilarity")) return sum;
  const Expr size_of_a = reduced(reduce_sum_square, a, {-3});
  return sum / ops::sqrt(size_of_a * reduced(reduce_sum_square, b, {-3}));
}

/// The table has a column for each entry. The input ends in the `unit_axes`.
Expr embedding(const Layer& layer, int64_t size, int64_t entries, const Ints& unit_axes) {
  const Expr table = transposed(layer.weights("weights", {size, entries}), {1, 0});
  const Expr rows = gathered(table, squeezed(layer.indices(0), unit_axes), 0);
  return unsqueezed(affine(rows, {}, layer.bias({size})), sublist(unit_axes, 1));
}

Expr standardised(const Expr& x, const Ints& axes, double epsilon) {
  const Expr centred = x - reduced(reduce_mean, x, axes);
  return centred * rsqrt(reduced(reduce_mean, square(centred), axes) + epsilon);
}

Expr batch_normalisation(const Layer& layer) {
  const auto vector = [&](std::string_view field) { return layer.weights(field, {layer->size("channels")}); };
  const double epsilon = layer->real("epsilon", 1e-5);
  return on_images(layer[0], [&](const Expr& x) {
    if (!layer->flag("computeMeanVar"))
      return batch_norm({x, vector("mean"), vector("variance"), vector("gamma"), vector("beta")},
                        {{"epsilon", epsilon}});
    if (layer->flag("instanceNormalization"))
      return instance_norm({x, vector("gamma"), vector("beta")}, {{"epsilon", epsilon}});
    const Expr scaled = standardised(x, {0, 2, 3}, epsilon) * along(vector("gamma"), 1, 4);
    return scaled + along(vector("beta"), 1, 4);
  });
}

Expr mean_and_variance(const Layer& layer) {
  const int64_t first = layer->flag("acrossChannels") ? -3 : -2;
  const Expr x = layer[0];
  if (!layer->flag("normalizeVariance")) return x - reduced(reduce_mean, x, iota(first, 0));
  return layer_norm({x}, {{"axis", first}, {"epsilon", layer->real("epsilon", 1e-6)}});
}

Expr layer_normalisation(const Layer& layer) {
  const Ints shape = layer->sizes("normalizedShape");
  require(!shape.empty(), "has no normalizedShape");
  return layer_norm({layer[0], layer.weights("gamma", shape), layer.weights("beta", shape)},
                    {{"axis", -std::ssize(shape)}, {"epsilon", layer->real("eps")}});
}

Expr local_response(const Layer& layer) {
  return on_images(layer[0], [&](const Expr& x) {
    return layer.as_op("local_response_norm", {{"x", x},
                                               {"size", layer->size("localSize")},
                                               {"alpha", layer->real("alpha")},
                                               {"beta", layer->real("beta")},
                                               {"k", layer->real("k", 1)}})[0];
  });
}

}  // namespace

void add_learned_layers(LayerTable& table) {
  table["innerProduct"] = inner_product;
  table["batchedMatmul"] = batched_product;
  table["dot"] = dot;
  table["embedding"] = [](const Layer& layer) {
    return embedding(layer, layer->size("outputChannels"), layer->size("inputDim"), {-3, -2, -1});
  };
  table["embeddingND"] = [](const Layer& layer) {
    return embedding(layer, layer->size("embeddingSize"), layer->size("vocabSize"), {-1});
  };

  table["batchnorm"] = batch_normalisation;
  table["mvn"] = mean_and_variance;
  table["layerNormalization"] = layer_normalisation;
  table["lrn"] = local_response;
  table["l2normalize"] = [](const Layer& layer) {
    return layer.as_op("l2_norm", {{"x", layer[0]}, {"epsilon", layer->real("epsilon", 1e-6)}});
  };
  table["softmax"] = [](const Layer& layer) { return softmax({layer[0]}, {{"axis", -3}}); };
  table["softmaxND"] = [](const Layer& layer) { return softmax({layer[0]}, {{"axis", layer->integer("axis")}}); };
}

}  // namespace graphmill::from_coreml
