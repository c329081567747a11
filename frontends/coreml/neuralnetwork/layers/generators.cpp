#include "frontends/coreml/neuralnetwork/layer.h"
#include "ops/algebra.h"
#include "ops/shaping.h"

namespace graphmill::from_coreml {
namespace {

using namespace ops;

/// The shape is a parameter, that of the input, or the values of the input.
void add_generator(LayerTable& table, const std::string& family, std::string_view shape_field,
                   const std::function<Exprs(const Layer&, const Expr& shape)>& make) {
  table[family + "Static"] = [=](const Layer& layer) {
    return make(layer, layer.builder().ints(layer->sizes(shape_field)));
  };
  table[family + "Like"] = [=](const Layer& layer) { return make(layer, shape(layer.input())); };
  table[family + "Dynamic"] = [=](const Layer& layer) { return make(layer, layer.vector(0)); };
}

Expr range(const Layer& layer) {
  Exprs bounds = layer.inputs(0);
  for (const std::string& field : sublist(Texts{"endValue", "startValue", "stepSizeValue"}, layer.input_count()))
    bounds.push_back(layer.builder().scalar(layer->real(field), DType::Float32));
  bounds = map(as_numbers(bounds), [](const Expr& bound) { return reshaped(bound, {}); });
  return range_1d(bounds[1], bounds[0], bounds[2]);
}

Exprs categorical(const Layer& layer) {
  const Expr logits = layer->flag("isLogits") ? layer[0] : ops::log(layer[0] + layer->real("eps", 1e-10));
  return layer.as_op("random_categorical", {{"x", logits / layer->real("temperature", 1)},
                                            {"size", layer->size("numSamples")},
                                            {"seed", layer->integer("seed")}});
}

}  // namespace

void add_generator_layers(LayerTable& table) {
  add_generator(table, "fill", "targetShape", [](const Layer& layer, const Expr& sizes) {
    return fill(sizes, Tensor::scalar(layer->real("value"), DType::Float32));
  });
  add_generator(table, "randomNormal", "outputShape", [](const Layer& layer, const Expr& sizes) {
    return layer.as_op("random_normal", {{"shape", sizes},
                                         {"seed", layer->integer("seed")},
                                         {"mean", layer->real("mean")},
                                         {"stddev", layer->real("stdDev")}});
  });
  add_generator(table, "randomUniform", "outputShape", [](const Layer& layer, const Expr& sizes) {
    return layer.as_op("random_uniform", {{"shape", sizes},
                                          {"seed", layer->integer("seed")},
                                          {"low", layer->real("minVal")},
                                          {"high", layer->real("maxVal")}});
  });
  add_generator(table, "randomBernoulli", "outputShape", [](const Layer& layer, const Expr& sizes) {
    return layer.as_op("random_bernoulli",
                       {{"shape", sizes}, {"seed", layer->integer("seed")}, {"prob", layer->real("prob")}});
  });
  table["categoricalDistribution"] = categorical;
  table["rangeStatic"] = range;
  table["rangeDynamic"] = [](const Layer& layer) {
    require(layer.input_count() > 0, "has no input");
    return range(layer);
  };
  table["loadConstant"] = [](const Layer& layer) {
    return layer.weights("data", joined({1, 1}, layer->sizes("shape", {1, 1, 1})), 2);
  };
  table["loadConstantND"] = [](const Layer& layer) {
    require(!layer->sizes("shape").empty(), "has no shape");
    return layer.weights("data", layer->sizes("shape"));
  };
}

}  // namespace graphmill::from_coreml
