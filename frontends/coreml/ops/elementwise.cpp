#include "frontends/coreml/node.h"
#include "ops/activation.h"
#include "ops/algebra.h"
#include "ops/random.h"
#include "ops/reduction.h"
#include "support/text.h"

namespace graphmill::from_coreml {
namespace {

using namespace ops;

/// These add `epsilon` to `x` first.
void add_guarded(ImporterTable& table, const OpDef& def, double fallback) {
  table[def.name] = [&def, fallback](const Node& node) {
    const double epsilon = node.real("epsilon", fallback);
    return def(epsilon == 0 ? node["x"] : node.wide("x") + epsilon);
  };
}

Expr divide(const Node& node) {
  const DType dtype = node.declared().dtype();
  return (is_float(dtype) ? real_div : trunc_div)(cast_to(node["x"], dtype), cast_to(node["y"], dtype));
}

Expr any_gelu(const Node& node) {
  const std::string mode = node.word("mode", "exact");
  if (mode != "sigmoid_approximation")
    return gelu({node["x"]}, {{"mode", mode == "exact" ? "EXACT" : node.text("mode")}});
  const Expr x = node.wide("x");
  return x * sigmoid(x * 1.702);
}

Expr per_channel(const Node& node, std::string_view name, const Expr& x) {
  return along(cast_to(node[name], x.dtype()), 1, x.rank());
}

void add_activations(ImporterTable& table) {
  for (const OpDef* def : {&elu, &leaky_relu})
    table[def->name] = [def](const Node& node) { return (*def)({node["x"]}, {{"alpha", node.real("alpha")}}); };
  table["gelu"] = any_gelu;
  table["softmax"] = [](const Node& node) { return softmax({node["x"]}, {{"axis", node.integer("axis", -1)}}); };
  table["prelu"] = [](const Node& node) { return prelu(node["x"], per_channel(node, "alpha", node["x"])); };
  table["threshold"] = [](const Node& node) { return maximum(node["x"], node.real("alpha")); };
  table["clip"] = [](const Node& node) { return clip(node["x"], node.real("alpha"), node.real("beta")); };
  table["sigmoid_hard"] = [](const Node& node) {
    return sigmoid_hard({node["x"]}, {{"alpha", node.real("alpha")}, {"beta", node.real("beta")}});
  };
  table["clamped_relu"] = [](const Node& node) {
    return minimum(leaky_relu({node["x"]}, {{"alpha", node.real("alpha")}}), node.real("beta"));
  };
  // Unlike ONNX's, it keeps `alpha` itself.
  table["thresholded_relu"] = [](const Node& node) {
    return ops::select(node["x"] >= node.real("alpha"), node["x"], 0);
  };
  table["linear_activation"] = [](const Node& node) { return node.wide("x") * node.real("alpha") + node.real("beta"); };
  table["scaled_tanh"] = [](const Node& node) {
    return ops::tanh(node.wide("x") * node.real("beta")) * node.real("alpha");
  };
  table["softplus_parametric"] = [](const Node& node) {
    const Expr x = node.wide("x");
    const Expr inner = softplus(x * per_channel(node, "beta", x));
    return inner * per_channel(node, "alpha", x);
  };
}

Expr draw(const Node& node, const OpDef& def, const Expr& shape, DType dtype, const Attributes& parameters = {}) {
  return def({shape}, joined(parameters, {{"dtype", dtype}, {"seed", node.integer("seed", -1)}}));
}

/// The class whose logit is greatest once Gumbel noise is added.
Expr categorical(const Node& node) {
  const Expr x = cast_to(node["x"], DType::Float32);
  const Expr logits = unsqueezed(node.word("mode", "logits") == "probs" ? ops::log(x) : x, {-2});
  Shape sizes = logits.shape();
  sizes[sizes.size() - 2] = node.integer("size", 1);
  const Expr uniform = draw(node, random_uniform, shape_value(node.builder(), sizes), DType::Float32);
  return reduce_argmax({logits - ops::log(-ops::log(uniform))}, {{"axis", -1}, {"keep_dims", false}});
}

void add_random(ImporterTable& table) {
  table["random_uniform"] = [](const Node& node) {
    return draw(node, random_uniform, node["shape"], node.declared().dtype(),
                {{"low", node.real("low", 0)}, {"high", node.real("high", 1)}});
  };
  table["random_normal"] = [](const Node& node) {
    return draw(node, random_normal, node["shape"], node.declared().dtype(),
                {{"mean", node.real("mean", 0)}, {"stddev", node.real("stddev", 1)}});
  };
  table["random_bernoulli"] = [](const Node& node) {
    return draw(node, random_uniform, node["shape"], DType::Float32) < node.real("prob", 0.5);
  };
  table["random_categorical"] = categorical;
}

}  // namespace

void add_elementwise_importers(ImporterTable& table) {
  for (const OpDef* def :
       {&ops::abs,    &ops::acos,  &ops::asin,  &ops::atan, &ops::atanh, &ops::ceil, &ops::cos, &ops::cosh, &ops::erf,
        &ops::exp,    &ops::floor, &ops::round, &ops::sin,  &ops::sinh,  &ops::sqrt, &ops::tan, &ops::tanh, &identity,
        &logical_not, &relu,       &relu6,      &sigmoid,   &sign,       &silu,      &softplus, &softsign,  &square})
    table[def->name] = [def](const Node& node) { return (*def)(node["x"]); };
  for (const OpDef* def : {&add, &sub, &mul, &ops::pow, &floor_div, &mod, &maximum, &minimum, &equal, &not_equal, &less,
                           &less_equal, &greater, &greater_equal, &logical_and, &logical_or, &logical_xor})
    table[def->name] = [def](const Node& node) { return (*def)(node["x"], node["y"]); };
  add_guarded(table, inverse, 1e-4);
  add_guarded(table, ops::log, 1e-45);
  add_guarded(table, rsqrt, 1e-12);
  table["real_div"] = divide;
  table["exp2"] = [](const Node& node) { return ops::pow(2, node["x"]); };
  table["select"] = [](const Node& node) { return ops::select(node["cond"], node["a"], node["b"]); };
  table["cast"] = [](const Node& node) {
    require(find_dtype(node.word("dtype")) == node.declared().dtype(), "casts to {}, but is declared {}",
            quote(node.text("dtype")), node.declared());
    return node["x"];
  };
  add_activations(table);
  add_random(table);
}

}  // namespace graphmill::from_coreml
