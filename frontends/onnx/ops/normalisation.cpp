#include "ops/normalisation.h"

#include "frontends/onnx/table.h"
#include "ops/algebra.h"
#include "ops/reduction.h"

namespace graphmill::from_onnx {
namespace {

double epsilon(const Node& node) { return node.real("epsilon", 1e-5); }

struct Moments {
  Moments(const Expr& x, const Ints& axes)
      : mean(reduced(ops::reduce_mean, x, axes)), variance(reduced(ops::reduce_mean, ops::square(x - mean), axes)) {}

  Expr mean;
  Expr variance;
};

/// The inputs in one type that holds them all.
Exprs widened_inputs(const Node& node, std::size_t count) {
  Exprs inputs = map(iota(0, static_cast<int64_t>(count)), [&](int64_t i) { return node.input(i); });
  if (std::ranges::any_of(inputs, [](const Expr& x) { return x.type().is_unknown(); })) return inputs;
  DType wide = inputs[0].dtype();
  for (const Expr& x : inputs) wide = x.dtype() == wide ? wide : std::max({wide, x.dtype(), DType::Float32});
  return map(inputs, [&](const Expr& x) { return cast_to(x, wide); });
}

Expr typed_like(const Expr& x, const Expr& example) {
  return example.type().is_unknown() ? x : cast_to(x, example.dtype());
}

Exprs batch_normalisation(Node& node) {
  const Exprs inputs = widened_inputs(node, 5);
  const auto& [x, gamma, beta, mean, variance] = std::tie(inputs[0], inputs[1], inputs[2], inputs[3], inputs[4]);
  const double momentum = node.real("momentum", 0.9);
  const auto normalised = [&](const Expr& centre, const Expr& spread) {
    // Before opset 9, each element could have statistics of its own.
    if (!node.flag("spatial", true)) return affine(x - centre, ops::rsqrt(spread + epsilon(node)) * gamma, beta);
    return ops::batch_norm({x, centre, spread, gamma, beta}, {{"epsilon", epsilon(node)}, {"momentum", momentum}});
  };
  if (!node.flag("training_mode") && !node.has_output(1)) return typed_like(normalised(mean, variance), node.input(0));

  // Before opset 14 there are two more outputs, on whose meaning runtimes disagree.
  const Ints axes = joined({0}, iota(2, x.rank()));
  const Moments batch(x, axes);
  const auto running = [&](const Expr& old, const Expr& now) {
    return typed_like(old * momentum + squeezed(now, axes) * (1 - momentum), node.input(3));
  };
  return {typed_like(normalised(squeezed(batch.mean, axes), squeezed(batch.variance, axes)), node.input(0)),
          running(mean, batch.mean),
          running(variance, batch.variance),
          {},
          {}};
}

/// ONNX lets `gamma` and `beta` broadcast, and be of another type than `x`.
Expr trailing_norm(const Node& node, const OpDef& def) {
  const Expr x = node.input(0);
  const Expr gamma = node.input(1);
  const Expr beta = node.optional_input(2);
  const Attributes attributes{{"axis", node.integer("axis", -1)}, {"epsilon", epsilon(node)}};
  const auto fits = [&](const Expr& parameter) {
    if (!parameter || !parameter.type().has_rank() || !x.type().has_rank()) return true;
    const Shape normalised = sublist(x.shape(), normal_axis(node.integer("axis", -1), x.rank()));
    return parameter.dtype() == x.dtype() && may_equal(parameter.shape(), normalised) &&
           (!contains(parameter.shape(), 1) || parameter.shape() == normalised);
  };
  if (fits(gamma) && fits(beta)) return def({x, gamma, beta}, attributes);
  return affine(cast_to(def({x}, attributes), gamma.dtype()), gamma, beta);
}

Exprs layer_normalisation(Node& node) {
  const Expr y = trailing_norm(node, ops::layer_norm);
  if (!node.has_output(1) && !node.has_output(2)) return y;
  const Expr x = cast_to(node.input(0), node.dtype("stash_type", DType::Float32));
  const Moments moments(x, iota(normal_axis(node.integer("axis", -1), x.rank()), x.rank()));
  return {y, moments.mean, ops::rsqrt(moments.variance + epsilon(node))};
}

Expr group_normalisation(Node& node) {
  const Expr x = node.input(0);
  const int64_t groups = node.integer("num_groups");
  require(groups > 0, "num_groups must be positive");
  // Before opset 21, there is one for each group.
  const auto per_channel = [&](const Expr& parameter) {
    return node.opset() < 21 && parameter.dim(0) == groups ? repeated(parameter, 0, x.dim(1) / groups) : parameter;
  };
  return ops::group_norm({x, per_channel(node.input(1)), per_channel(node.input(2))},
                         {{"groups", groups}, {"epsilon", epsilon(node)}});
}

Expr lp_normalisation(Node& node) {
  const Expr x = node.input(0);
  const int64_t p = node.integer("p", 2);
  require(p == 1 || p == 2, "p must be 1 or 2, not {}", p);
  const Expr norm = reduced(p == 1 ? ops::reduce_l1_norm : ops::reduce_l2_norm, x, {node.integer("axis", -1)});
  return x / ops::select(ops::equal(norm, 0), 1, norm);
}

Exprs mean_variance_normalisation(Node& node) {
  Ints axes = node.has("axes") ? node.ints("axes") : Ints{0, 2, 3};
  if (node.opset() < 9 && node.flag("across_channels")) axes = iota(0, 4);
  const bool widens = node.opset() >= 29 && bit_width(node.input(0).dtype()) < 32;
  const Expr x = widens ? cast_to(node.input(0), DType::Float32) : node.input(0);
  const Moments moments(x, axes.empty() ? iota(0, x.rank()) : axes);
  if (!node.flag("normalize_variance", true)) return x - moments.mean;
  return typed_like((x - moments.mean) / (ops::sqrt(moments.variance) + node.real("epsilon", 1e-9)), node.input(0));
}

Expr local_response_normalisation(Node& node) {
  return ops::local_response_norm({node.input(0)}, {{"size", node.integer("size")},
                                                    {"alpha", node.real("alpha", 1e-4)},
                                                    {"beta", node.real("beta", 0.75)},
                                                    {"k", node.real("bias", 1)}});
}

}  // namespace

void add_normalisation_importers(ImporterTable& table) {
  table.add("BatchNormalization", batch_normalisation);
  table.direct("InstanceNormalization", ops::instance_norm, {{"epsilon", 1e-5}});
  table.add("GroupNormalization", group_normalisation);
  table.add("LayerNormalization", layer_normalisation);
  table.add("RMSNormalization", [](Node& node) { return trailing_norm(node, ops::rms_norm); });
  table.add("LpNormalization", lp_normalisation);
  table.add("MeanVarianceNormalization", mean_variance_normalisation);
  table.add("LRN", local_response_normalisation);
}

}  // namespace graphmill::from_onnx
