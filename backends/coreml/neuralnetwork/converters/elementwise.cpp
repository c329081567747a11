#include "lower/elementwise.h"

#include "backends/coreml/forms.h"
#include "backends/coreml/lowerings.h"
#include "backends/coreml/neuralnetwork/converters.h"
#include "backends/coreml/neuralnetwork/weight_params.h"
#include "lower/non_negative.h"
#include "ops/activation.h"
#include "ops/algebra.h"

namespace graphmill::to_coreml {
namespace {

using Converter = LayerConverters::Converter;

Blob unary(Layers& layers, std::string_view type, const Blob& x, Fields more = {}) {
  return layers.add("unary", {x}, more.add({{"type", type}}));
}

Blob is_nonzero(Layers& layers, const Blob& x) { return layers.add("notEqual", {x}); }

/// The value of an operand that a layer can take as its `alpha`.
std::optional<double> alpha_of(const Op& op, std::size_t operand) {
  return op.operand(operand)->rank() <= std::max<int64_t>(op.operand(1 - operand)->rank(), 1)
             ? op.operand(operand)->scalar()
             : std::nullopt;
}

Converter binary(std::string_view with_alpha, std::string_view with_blob) {
  return [=](Layers& layers) {
    if (const auto y = alpha_of(*layers, 1)) return layers.add(with_alpha, {layers["x"]}, {{"alpha", *y}});
    const auto x = layers->def().is_commutative ? alpha_of(*layers, 0) : std::nullopt;
    return x ? layers.add(with_alpha, {layers["y"]}, {{"alpha", *x}}) : layers.add(with_blob, layers.operands());
  };
}

/// The op's attributes have the names of the layer's parameters.
Converter activation(std::string_view kind) {
  return [kind](Layers& layers) {
    const Fields parameters = map(layers->attributes(), [](const NamedAttribute& a) { return Field(a.name, a.value); });
    return layers.add("activation", {layers["x"]}, {{kind, parameters}});
  };
}

Blob truncate(Layers& layers, const Blob& x) {
  const Blob is_negative = layers.add("lessThan", {x});
  return layers.add("whereBroadcastable", {is_negative, layers.add("ceil", {x}), layers.add("floor", {x})});
}

Blob convert_cast(Layers& layers) {
  const DType from = layers->dtype();
  const DType to = layers->result().dtype();
  object_unless(!layers->flag("saturate"), "Core ML's casts do not saturate");
  object_unless(!is_float(to) || bit_width(to) >= 16 || holds_all_of(to, from), "Core ML cannot round to {}", to);
  if (to == DType::Bool && from != to) return is_nonzero(layers, layers["x"]);
  if (!is_float(from) || is_float(to)) return layers["x"];
  const Op* source = layers->operand(0)->producer();
  if (source && (source->is(ops::floor) || source->is(ops::ceil))) return layers["x"];
  return lowering::is_non_negative(*layers->operand(0)) ? layers.add("floor", {layers["x"]})
                                                        : truncate(layers, layers["x"]);
}

/// The layer adds an epsilon, which cannot be 0. The least one changes nothing but the logarithm of 0.
Blob convert_log(Layers& layers) {
  const Blob logarithm = unary(layers, "LOG", layers["x"], {{"epsilon", 0x1p-149}});
  return layers.add("whereBroadcastable", {is_nonzero(layers, layers["x"]), logarithm, Blob::number(-HUGE_VAL)});
}

Blob convert_pow(Layers& layers) {
  const std::optional<double> exponent = alpha_of(*layers, 1);
  Blob power = exponent ? unary(layers, "POWER", layers["x"], {{"alpha", *exponent}})
                        : layers.add("powBroadcastable", layers.operands());
  if (is_float(layers->dtype())) return power;
  // A whole power may fall just short, and one that is at most a half must become 0.
  const Blob size = layers.add("add", {unary(layers, "ABS", power)}, {{"alpha", 0.25}});
  return layers.add("multiplyBroadcastable", {layers.add("floor", {size}), layers.add("sign", {power})});
}

Blob clipped(Layers& layers, double low, double high) {
  object_unless(low <= high, "Core ML needs a lower bound below an upper one");
  return layers.add("clip", {layers["x"]}, {{"minVal", low}, {"maxVal", high}});
}

Blob convert_clip(Layers& layers) {
  object_unless(layers->has("alpha") && layers->has("beta"), "its layer needs both bounds");
  return clipped(layers, layers->real("alpha"), layers->real("beta"));
}

Blob convert_prelu(Layers& layers) {
  layers.need_rank(3);
  const Constant& slopes = layers.need_constant("alpha");
  object_unless(slopes.rank() >= 3 && slopes.rank() <= layers->rank() && layers->type().dim(-3) == slopes.size() &&
                    slopes.shape()[slopes.rank() - 3] == slopes.size(),
                "its layer has a slope for each channel");
  return layers.add("activation", {layers["x"]}, {{"PReLU", Fields{{"alpha", plain_weights(slopes)}}}});
}

/// Apple does not say which way its layer takes a tie.
Expr round_by_floor(Rewriter& op) {
  const Expr below = ops::floor(op["x"]);
  const Expr rest = op["x"] - below;
  const Expr is_odd = ops::not_equal(ops::floor(below * 0.5) * 2, below);
  return below + cast_to((rest > 0.5) | (ops::equal(rest, 0.5) & is_odd), op->dtype());
}

void add_functions(LayerConverters& converters) {
  using namespace ops;
  for (const OpDef* def : {&ops::ceil, &ops::floor, &sign, &ops::erf, &ops::sin, &ops::cos, &ops::tan, &ops::asin,
                           &ops::acos, &ops::atan, &ops::sinh, &ops::cosh, &ops::asinh, &ops::acosh, &ops::atanh}) {
    converters.add_direct(*def, def->name);
  }
  converters.add({ops::sqrt}, [](Layers& layers) { return unary(layers, "SQRT", layers["x"]); });
  converters.add({ops::exp}, [](Layers& layers) { return unary(layers, "EXP", layers["x"]); });
  converters.add({ops::abs}, [](Layers& layers) { return unary(layers, "ABS", layers["x"]); });
  converters.add({ops::log}, convert_log);
  converters.add({cast}, convert_cast);
  converters.add({clip}, convert_clip);
  converters.lowerings.add({ops::round}, round_by_floor);
}

void add_activations(LayerConverters& converters) {
  using namespace ops;
  converters.add({relu}, activation("ReLU"));
  converters.add({leaky_relu}, activation("leakyReLU"));
  converters.add({elu}, activation("ELU"));
  converters.add({sigmoid_hard}, activation("sigmoidHard"));
  for (const OpDef* def : {&sigmoid, &ops::tanh, &softsign, &softplus}) converters.add({*def}, activation(def->name));
  converters.add({relu6}, [](Layers& layers) { return clipped(layers, 0, 6); });
  converters.add({gelu},
                 [](Layers& layers) { return layers.add("gelu", {layers["x"]}, {{"mode", layers->text("mode")}}); });
  converters.add({prelu}, convert_prelu);
  converters.lowerings.add({prelu}, lowering::prelu_by_slopes);
}

void add_arithmetic(LayerConverters& converters) {
  using namespace ops;
  converters.add({add}, binary("add", "addBroadcastable"));
  converters.add({mul}, binary("multiply", "multiplyBroadcastable"));
  converters.add_direct(sub, "subtractBroadcastable");
  converters.add_direct(real_div, "divideBroadcastable");
  converters.add_direct(floor_div, "floorDivBroadcastable");
  converters.add_direct(maximum, "maxBroadcastable");
  converters.add_direct(minimum, "minBroadcastable");
  converters.add({ops::pow}, convert_pow);
  converters.add({mod}, [](Layers& layers) {
    object_unless(has_non_negative_operands(*layers), "Apple does not say which sign its remainder has");
    return layers.add("modBroadcastable", layers.operands());
  });
  add_arithmetic_lowerings(converters.lowerings);
}

void add_logic(LayerConverters& converters) {
  using namespace ops;
  converters.add({equal}, binary("equal", "equal"));
  converters.add({not_equal}, binary("notEqual", "notEqual"));
  converters.add({less}, binary("lessThan", "lessThan"));
  converters.add({less_equal}, binary("lessEqual", "lessEqual"));
  converters.add({greater}, binary("greaterThan", "greaterThan"));
  converters.add({greater_equal}, binary("greaterEqual", "greaterEqual"));
  converters.add_direct(logical_not, "logicalNot");
  converters.add_direct(logical_and, "logicalAnd");
  converters.add_direct(logical_or, "logicalOr");
  converters.add_direct(logical_xor, "logicalXor");
  converters.add_direct(ops::select, "whereBroadcastable");
}

}  // namespace

void add_elementwise_converters(LayerConverters& converters) {
  add_functions(converters);
  add_activations(converters);
  add_arithmetic(converters);
  add_logic(converters);
}

}  // namespace graphmill::to_coreml
