#include "frontends/coreml/neuralnetwork/layer.h"
#include "frontends/coreml/neuralnetwork/weights.h"
#include "ops/activation.h"
#include "ops/algebra.h"
#include "support/text.h"

namespace graphmill::from_coreml {
namespace {

using namespace ops;

Expr scaled_and_shifted(const Expr& x, double scale, double shift) {
  const Expr scaled = scale == 1 ? x : x * scale;
  return shift == 0 ? scaled : scaled + shift;
}

Expr unary(const Layer& layer) {
  const std::string_view type = layer->word("type");
  const double scale = layer->real("scale", 1);
  const double shift = layer->real("shift");
  const bool keeps_sizes = scale == 1 && shift == 0 && type == "ABS";
  const Expr x = keeps_sizes ? as_numbers(layer.input())[0] : scaled_and_shifted(layer[0], scale, shift);
  if (type == "SQRT" || type == "EXP" || type == "ABS")
    return (type == "SQRT" ? ops::sqrt : type == "EXP" ? ops::exp : ops::abs)(x);
  if (type == "POWER") return ops::pow(x, layer->real("alpha"));
  if (type == "THRESHOLD") return maximum(x, layer->real("alpha"));
  return (type == "LOG" ? ops::log : type == "RSQRT" ? rsqrt : inverse)(x + layer->real("epsilon", 1e-6));
}

Expr combined(const OpDef& def, const Exprs& operands) {
  return std::accumulate(operands.begin() + 1, operands.end(), operands[0],
                         [&](const Expr& a, const Expr& b) { return def(a, b); });
}

/// With one input, the other operand is the parameter `alpha`.
Expr with_alpha(const Layer& layer, const OpDef& def) {
  Exprs operands = layer.inputs(1);
  if (operands.size() == 1) operands.push_back(layer.builder().scalar(layer->real("alpha"), DType::Float32));
  return combined(def, as_numbers(operands));
}

/// The floor of a quotient of sizes is a size too.
Expr rounded(const Layer& layer, const OpDef& def) {
  if (!is_float(layer.input().dtype())) return layer.input();
  const Op* quotient = def.name == "floor" ? layer.input().made_by(real_div) : nullptr;
  if (!quotient) return def(layer[0]);
  const Exprs operands = as_numbers(map(layer.builder().use(quotient->operands()), [&](const Expr& x) {
    return x.made_by(cast) && is_integer(x->producer()->dtype()) ? layer.builder().use(x->producer()->operand(0)) : x;
  }));
  return is_float(operands[0].dtype()) ? def(layer[0]) : floor_div(operands[0], operands[1]);
}

Expr choice(const Layer& layer) {
  const Exprs choices = as_numbers({layer.input(1), layer.input(2)});
  if (layer.input(1).get() == layer.input(2).get()) return expanded(choices[0], layer.input().shape());
  return ops::select(layer.truth(), choices[0], choices[1]);
}

/// The constant of a `scale` or a `bias` layer is [C] or [C, H, W].
Expr image_operand(const Layer& layer, std::string_view field, std::string_view shape_field) {
  Ints shape = layer->sizes(shape_field);
  require(shape.size() == 1 || shape.size() == 3, "{} must be [C] or [C, H, W], not {}", shape_field, shape);
  shape.resize(3, 1);
  return layer.weights(field, shape);
}

void add_functions(LayerTable& table) {
  for (const OpDef* def : {&ops::sin, &ops::cos, &ops::tan, &ops::asin, &ops::acos, &ops::atan, &ops::sinh, &ops::cosh,
                           &ops::tanh, &ops::asinh, &ops::acosh, &ops::atanh, &ops::erf, &sign})
    table[def->name] = [def](const Layer& layer) { return (*def)(layer[0]); };
  for (const OpDef* def : {&ops::floor, &ops::ceil, &ops::round})
    table[def->name] = [def](const Layer& layer) { return rounded(layer, *def); };
  table["copy"] = [](const Layer& layer) { return layer.input(); };
  table["unary"] = unary;
  table["exp2"] = [](const Layer& layer) { return ops::pow(2, layer[0]); };
  table["clip"] = [](const Layer& layer) { return clip(layer[0], layer->real("minVal"), layer->real("maxVal")); };
  table["activation"] = [](const Layer& layer) { return activated(layer, *layer, layer.input()); };
  table["gelu"] = [](const Layer& layer) {
    return layer.as_op("gelu", {{"x", layer[0]}, {"mode", layer->word("mode")}});
  };
  table["clampedReLU"] = [](const Layer& layer) {
    return layer.as_op("clamped_relu",
                       {{"x", layer[0]}, {"alpha", layer->real("alpha")}, {"beta", layer->real("beta")}});
  };
}

void add_arithmetic(LayerTable& table) {
  for (const auto& [kind, def] : LayerOps{{"add", &add},
                                          {"multiply", &mul},
                                          {"equal", &equal},
                                          {"notEqual", &not_equal},
                                          {"lessThan", &less},
                                          {"lessEqual", &less_equal},
                                          {"greaterThan", &greater},
                                          {"greaterEqual", &greater_equal}})
    table[kind] = [def](const Layer& layer) { return with_alpha(layer, *def); };
  for (const auto& [kind, def] : LayerOps{{"add", &add},
                                          {"subtract", &sub},
                                          {"multiply", &mul},
                                          {"floorDiv", &floor_div},
                                          {"mod", &mod},
                                          {"max", &maximum},
                                          {"min", &minimum}}) {
    table[kind + std::string("Broadcastable")] = [def](const Layer& layer) {
      return combined(*def, as_numbers(layer.inputs(2)));
    };
  }
  for (const auto& [kind, def] :
       LayerOps{{"logicalAnd", &logical_and}, {"logicalOr", &logical_or}, {"logicalXor", &logical_xor}})
    table[kind] = [def](const Layer& layer) { return (*def)(layer.truth(0), layer.truth(1)); };
  table["logicalNot"] = [](const Layer& layer) { return ~layer.truth(); };
  table["divideBroadcastable"] = [](const Layer& layer) { return real_div.all({layer[0], layer[1]}); };
  table["powBroadcastable"] = [](const Layer& layer) { return ops::pow.all({layer[0], layer[1]}); };
  table["whereBroadcastable"] = choice;
  table["max"] = [](const Layer& layer) { return combined(maximum, layer.floats()); };
  table["min"] = [](const Layer& layer) { return combined(minimum, layer.floats()); };
  table["average"] = [](const Layer& layer) { return combined(add, layer.floats()) / layer.input_count(); };
  table["bias"] = [](const Layer& layer) { return layer[0] + image_operand(layer, "bias", "shape"); };
  table["scale"] = [](const Layer& layer) {
    const Expr scaled = layer[0] * image_operand(layer, "scale", "shapeScale");
    return layer->flag("hasBias") ? scaled + image_operand(layer, "bias", "shapeBias") : scaled;
  };
}

}  // namespace

Expr activated(const Layer& layer, const Message& activation, const Expr& given) {
  const std::string kind(activation.which().name);
  const Message p = activation[kind];
  if (kind == "linear" && p.real("alpha") == 1 && p.real("beta") == 0) return given;
  const Expr x = cast_to(given, DType::Float32);
  const auto per_channel = [&](std::string_view field) {
    return at(field, [&] { return float_weights(layer.builder(), p[field], {-1, 1, 1}); });
  };
  if (kind == "linear") return scaled_and_shifted(x, p.real("alpha"), p.real("beta"));
  if (kind == "PReLU") return prelu(x, per_channel("alpha"));
  if (kind == "parametricSoftplus") {
    const Expr inner = softplus(x * per_channel("beta"));
    return inner * per_channel("alpha");
  }
  const std::map<std::string, std::string> with_alpha{
      {"leakyReLU", "leaky_relu"}, {"thresholdedReLU", "thresholded_relu"}, {"ELU", "elu"}};
  if (with_alpha.contains(kind)) return layer.as_op(with_alpha.at(kind), {{"x", x}, {"alpha", p.real("alpha")}})[0];
  if (kind != "scaledTanh" && kind != "sigmoidHard") return layer.as_op(lower_case(kind), {{"x", x}})[0];
  return layer.as_op(kind == "scaledTanh" ? "scaled_tanh" : "sigmoid_hard",
                     {{"x", x}, {"alpha", p.real("alpha")}, {"beta", p.real("beta")}})[0];
}

void add_elementwise_layers(LayerTable& table) {
  add_functions(table);
  add_arithmetic(table);
}

}  // namespace graphmill::from_coreml
