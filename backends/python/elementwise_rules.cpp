#include "backends/python/rules.h"
#include "ops/activation.h"
#include "ops/arithmetic.h"
#include "ops/logic.h"
#include "ops/math.h"
#include "ops/quantisation.h"

namespace graphmill::python {
namespace {

Code cast(RuleContext& op) {
  if (op->type().holds(op->result().dtype())) return op["x"];
  return op->flag("saturate") ? "" : op.cast(op["x"], op->result().dtype());
}

Code pow(RuleContext& op) {
  const bool is_plain = is_float(op->dtype()) || op->operand("y")->scalar() >= 0;
  return op(is_plain ? "{x} ** {?y}" : "{x} ** {y}");
}

/// With a number, `maximum` and `minimum` are a clip.
Rule extreme(const char* function, const char* bound) {
  return [=](RuleContext& op) {
    if (op.is_number("y")) return op("{x}.clip({}={#y})", {bound});
    return op.is_number("x") ? op("{y}.clip({}={#x})", {bound}) : op("{lib}.{}({x}, {y})", {function});
  };
}

Code clip(RuleContext& op) {
  if (!op->has("alpha") && !op->has("beta")) return op["x"];
  const auto is_number = [&](const char* bound) { return !op->has(bound) || op->operand(bound)->scalar(); };
  const bool is_ordered =
      !op->has("alpha") || !op->has("beta") || op->operand("alpha")->scalar() <= op->operand("beta")->scalar();
  if (!is_number("alpha") || !is_number("beta") || !is_ordered) return "";
  const auto bound = [&](const char* name) {
    return op->has(name) ? op.emitter().numbers(*op->operand(name))[0] : "None";
  };
  return op("{x}.clip({})", {listed({keyword("min", bound("alpha")), keyword("max", bound("beta"))})});
}

/// The operands after `x` of `quantize` and `dequantize`, shaped to broadcast.
Code quantisation(RuleContext& op, std::string_view function, DType result) {
  if (op->integer("block_size") != 0 || bit_width(op->dtype("scale")) < 32) return "";
  const auto parameter = [&](std::string_view name) -> Code {
    if (!op->has(name)) return "0";
    if (op->operand(name)->scalar()) return op.numbers(name)[0];
    if (product(op->shape(name)) == 1) return fill("{}.reshape([])", {op[name]});
    const Ints shape = joined({-1}, Ints(op->rank() - op->axis() - 1, 1));
    return fill("{}.reshape({})", {op[name], attribute_literal(shape)});
  };
  return invocation(function, {op["x"], parameter("scale"), parameter("zero_point"), op.emitter().dtype(result)});
}

Code quantize(RuleContext& op) {
  const DType result = op->result().dtype();
  return is_integer(result) && bit_width(result) <= 16 ? quantisation(op, "quantize", result) : "";
}

}  // namespace

Rules elementwise_rules() {
  Rules rules{
      {&ops::identity, "{x}"},
      {&ops::cast, cast},
      {&ops::bitcast,
       [](RuleContext& op) { return op("{x}.view({})", {op.emitter().framework().dtype(op->result().dtype())}); }},
      {&ops::neg, "-{x}"},
      {&ops::sign, [](RuleContext& op) { return op(is_float(op->dtype()) ? "sign_or_nan({x})" : "{lib}.sign({x})"); }},
      {&ops::inverse, "1 / {x}"},
      {&ops::is_nan, "{lib}.isnan({x})"},
      {&ops::is_inf, "{lib}.isinf({x})"},

      {&ops::add, "{?x} + {?y}"},
      {&ops::sub, "{?x} - {?y}"},
      {&ops::mul, "{?x} * {?y}"},
      {&ops::real_div, "{?x} / {?y}"},

      {&ops::mod, "{x} % {?y}"},
      {&ops::pow, pow},
      {&ops::maximum, extreme("maximum", "min")},
      {&ops::minimum, extreme("minimum", "max")},
      {&ops::clip, clip},

      {&ops::equal, "{x} == {?y}"},
      {&ops::not_equal, "{x} != {?y}"},
      {&ops::less, "{x} < {?y}"},
      {&ops::less_equal, "{x} <= {?y}"},
      {&ops::greater, "{x} > {?y}"},
      {&ops::greater_equal, "{x} >= {?y}"},
      {&ops::logical_not, "~{x}"},
      {&ops::logical_and, "{x} & {y}"},
      {&ops::logical_or, "{x} | {y}"},
      {&ops::logical_xor, "{x} ^ {y}"},
      {&ops::bitwise_not, "~{x}"},
      {&ops::bitwise_and, "{x} & {y}"},
      {&ops::bitwise_or, "{x} | {y}"},
      {&ops::bitwise_xor, "{x} ^ {y}"},

      {&ops::sigmoid, "F.sigmoid({x})"},
      {&ops::leaky_relu, "F.leaky_relu({x}, {alpha})"},
      {&ops::elu, "F.elu({x}, {alpha})"},
      {&ops::celu, [](RuleContext& op) { return op->real("alpha") > 0 ? op("F.celu({x}, {alpha})") : ""; }},
      {&ops::hard_swish, "F.hardswish({x})"},
      {&ops::softmax, "F.softmax({x}, {dim}={axis})"},

      {&ops::quantize, quantize},
      {&ops::dequantize, [](RuleContext& op) { return quantisation(op, "dequantize", op->result().dtype()); }},
  };
  for (const OpDef* def :
       {&ops::abs,  &ops::square, &ops::floor, &ops::ceil,  &ops::round, &ops::sqrt, &ops::rsqrt, &ops::exp,
        &ops::log,  &ops::erf,    &ops::sin,   &ops::cos,   &ops::tan,   &ops::asin, &ops::acos,  &ops::atan,
        &ops::sinh, &ops::cosh,   &ops::tanh,  &ops::asinh, &ops::acosh, &ops::atanh})
    rules.emplace(def, [](RuleContext& op) { return op("{lib}.{}({x})", {op->name()}); });
  for (const OpDef* def : {&ops::relu, &ops::relu6, &ops::silu, &ops::softplus, &ops::softsign, &ops::mish})
    rules.emplace(def, [](RuleContext& op) { return op("F.{}({x})", {op->name()}); });
  return rules;
}

Rules with_shared_rules(Rules own) {
  for (Rules shared : {elementwise_rules(), tensor_rules(), layer_rules()}) own.merge(shared);
  return own;
}

}  // namespace graphmill::python
