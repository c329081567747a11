#include "ops/activation.h"

#include "frontends/keras/call.h"
#include "ops/reduction.h"
#include "support/text.h"

namespace graphmill::from_keras {
namespace {

using Function = std::function<Expr(const Call& call, const Expr& x)>;

Function plain(const OpDef& def) {
  return [&def](const Call&, const Expr& x) { return def(x); };
}

/// Keras 2 has a steeper one than everybody else.
Expr hard_sigmoid(const Call& call, const Expr& x) {
  return ops::sigmoid_hard({x}, {{"alpha", call.is_keras3() ? 1.0 / 6 : 0.2}, {"beta", 0.5}});
}

Expr gelu(const Expr& x, bool is_approximate) {
  return ops::gelu({x}, {{"mode", is_approximate ? "TANH_APPROXIMATION" : "EXACT"}});
}

Expr with_alpha(const OpDef& def, const Expr& x, double alpha) { return def({x}, {{"alpha", alpha}}); }
Expr soft_shrink(const Expr& x, double threshold) { return x - ops::clip(x, -threshold, threshold); }
Expr hard_shrink(const Expr& x, double threshold) { return ops::select(ops::abs(x) > threshold, x, 0); }
Expr squareplus(const Expr& x, double b) { return (x + ops::sqrt(x * x + b)) * 0.5; }

Expr glu(const Expr& x, int64_t axis) {
  const Exprs halves = chunks(x, axis, 2);
  return halves[0] * ops::sigmoid(halves[1]);
}

/// The functions without settings: their names as activations, and as ops.
struct Activation {
  std::string_view names;
  std::string_view ops;
  Function function;
};

const std::vector<Activation>& activations() {
  static const std::vector<Activation> all{
      {"linear", "", [](const Call&, const Expr& x) { return x; }},
      {"relu", "ops.Relu tf.nn.relu tf.raw_ops.Relu", plain(ops::relu)},
      {"relu6", "ops.Relu6 tf.nn.relu6 tf.raw_ops.Relu6", plain(ops::relu6)},
      {"sigmoid", "ops.Sigmoid tf.math.sigmoid tf.nn.sigmoid tf.raw_ops.Sigmoid", plain(ops::sigmoid)},
      {"tanh", "", plain(ops::tanh)},
      {"exponential", "", plain(ops::exp)},
      {"softplus", "ops.Softplus tf.math.softplus tf.nn.softplus tf.raw_ops.Softplus", plain(ops::softplus)},
      {"softsign", "ops.Softsign tf.nn.softsign tf.math.softsign", plain(ops::softsign)},
      {"silu swish", "ops.Silu tf.nn.silu tf.nn.swish", plain(ops::silu)},
      {"mish", "ops.Mish", plain(ops::mish)},
      {"selu", "ops.Selu tf.nn.selu tf.raw_ops.Selu", plain(ops::selu)},
      {"elu", "tf.nn.elu tf.raw_ops.Elu", plain(ops::elu)},
      {"celu", "", plain(ops::celu)},
      {"gelu", "", plain(ops::gelu)},
      {"softmax softmax_v2", "tf.raw_ops.Softmax", plain(ops::softmax)},
      {"log_softmax log_softmax_v2", "", plain(ops::log_softmax)},
      {"hard_silu hard_swish", "ops.HardSilu", plain(ops::hard_swish)},
      {"hard_sigmoid", "ops.HardSigmoid", hard_sigmoid},
      {"leaky_relu", "", [](const Call&, const Expr& x) { return with_alpha(ops::leaky_relu, x, 0.2); }},
      {"log_sigmoid", "ops.LogSigmoid tf.math.log_sigmoid",
       [](const Call&, const Expr& x) { return -ops::softplus(-x); }},
      {"hard_tanh", "ops.HardTanh", [](const Call&, const Expr& x) { return ops::clip(x, -1, 1); }},
      {"tanh_shrink", "ops.TanhShrink", [](const Call&, const Expr& x) { return x - ops::tanh(x); }},
      {"soft_shrink", "", [](const Call&, const Expr& x) { return soft_shrink(x, 0.5); }},
      {"hard_shrink", "", [](const Call&, const Expr& x) { return hard_shrink(x, 0.5); }},
      {"squareplus", "", [](const Call&, const Expr& x) { return squareplus(x, 4); }},
      {"glu", "", [](const Call&, const Expr& x) { return glu(x, -1); }},
      {"sparse_sigmoid", "ops.SparseSigmoid",
       [](const Call&, const Expr& x) { return with_alpha(ops::sigmoid_hard, x, 0.5); }},
      {"sparse_plus", "ops.SparsePlus",
       [](const Call&, const Expr& x) { return ops::select(x < 1, ops::square(ops::relu(x + 1)) * 0.25, x); }},
  };
  return all;
}

Expr relu(Call& call) {
  const Expr x = call.x();
  const double slope = call["negative_slope"].real(0);
  const double threshold = call["threshold"].real(0);
  const Argument top = call["max_value"];
  if (slope != 0 && threshold == 0 && !top) return with_alpha(ops::leaky_relu, x, slope);
  Expr y = threshold == 0 ? x : with_alpha(ops::thresholded_relu, x, threshold);
  if (top) {
    y = top.real() == 6 ? ops::relu6(y) : ops::clip(y, 0, top.real());
  } else if (threshold == 0) {
    y = ops::relu(y);
  }
  return slope == 0 ? y : y - ops::relu(threshold - x) * slope;
}

Expr softmax(Call& call) {
  const Argument given = call.argument(1, "mask");
  const Expr mask = given ? call.tensor(given) : call.mask();
  const Ints axes = call["axis"] ? call["axis"].ints() : Ints{-1};
  const Expr is_seen = !mask || mask.dtype() == DType::Bool ? mask : cast_to(mask, call.dtype()) > 0.5;
  return masked_softmax(call.floats(), axes, is_seen, softmax_zeroes_masked(call));
}

}  // namespace

Expr activated(const Call& call, const Expr& x, std::string_view key) {
  const Argument given = call.layer[key];
  const bool is_described = given.kind == Argument::Kind::Dictionary;
  if (is_described && given["config"].kind == Argument::Kind::Dictionary) {
    const Layer layer = Layer::parse(*given.json);
    Call inner = call.of_part(layer, {{x}});
    inner.expected = {x.type()};
    return inner.run()[0].value;
  }
  const std::string name = (is_described ? given["config"] : given).text("linear");
  // Before Keras had these two, a model's own function of such a name could be any of several.
  const bool is_custom = (name == "gelu" || name == "leaky_relu") && !call.import.version.is_at_least(2, 4);
  for (const Activation& activation : activations()) {
    if (!is_custom && contains(split_text(activation.names, ' '), name)) return activation.function(call, x);
  }
  return call.builder().opaque("keras." + name, {x}, {}, {x.type()})[0];
}

Expr masked_softmax(const Expr& x, const Ints& axes, const Expr& mask, bool zeroes_masked) {
  const Expr scores = mask ? ops::select(mask, x, -1e9) : x;
  const Expr y = axes.size() == 1 ? ops::softmax({scores}, {{"axis", axes[0]}})
                                  : ops::exp(scores - reduced(ops::reduce_log_sum_exp, scores, axes));
  return mask && zeroes_masked ? ops::select(mask, y, 0) : y;
}

void add_activation_layers(Importers& table) {
  table.add_masking("Activation", [](Call& call) { return activated(call, call.x()); });
  table.add_masking("ReLU", relu);
  table.add_masking("Softmax", softmax);
  table.add_masking("LeakyReLU", [](Call& call) {
    return with_alpha(ops::leaky_relu, call.x(), call.argument(1, "negative_slope alpha").real(0.3));
  });
  table.add_masking("ELU", [](Call& call) { return with_alpha(ops::elu, call.x(), call["alpha"].real(1)); });
  table.add_masking("ThresholdedReLU",
                    [](Call& call) { return with_alpha(ops::thresholded_relu, call.x(), call["theta"].real(1)); });
  table.add_masking("PReLU", [](Call& call) { return ops::prelu(call.floats(), call.weight("alpha")); });

  for (const Activation& activation : activations()) {
    if (!activation.ops.empty())
      table.add(activation.ops, [&activation](Call& call) { return activation.function(call, call.x()); });
  }
  table.add("ops.ReLU", relu);
  table.add("ops.LeakyRelu tf.nn.leaky_relu", [](Call& call) {
    return with_alpha(ops::leaky_relu, call.x(), call.argument(1, "negative_slope alpha").real(0.2));
  });
  table.add("ops.Elu", [](Call& call) { return with_alpha(ops::elu, call.x(), call["alpha"].real(1)); });
  table.add("ops.Celu", [](Call& call) { return with_alpha(ops::celu, call.x(), call["alpha"].real(1)); });
  table.add("ops.Gelu", [](Call& call) { return gelu(call.x(), call["approximate"].flag(true)); });
  table.add("tf.nn.gelu", [](Call& call) { return gelu(call.x(), call["approximate"].flag()); });
  table.add("ops.Glu", [](Call& call) { return glu(call.x(), call["axis"].integer(-1)); });
  table.add("ops.SoftShrink", [](Call& call) { return soft_shrink(call.x(), call["threshold"].real(0.5)); });
  table.add("ops.HardShrink", [](Call& call) { return hard_shrink(call.x(), call["threshold"].real(0.5)); });
  table.add("ops.Squareplus", [](Call& call) { return squareplus(call.x(), call["b"].real(4)); });
  table.add("ops.Softmax", [](Call& call) {
    return masked_softmax(call.x(), call["axis"] ? call["axis"].ints() : iota(0, call.x().rank()));
  });
  table.add("tf.nn.softmax tf.math.softmax tf.compat.v1.math.softmax tf.compat.v1.nn.softmax",
            [](Call& call) { return ops::softmax({call.x()}, {{"axis", call.argument(1, "axis dim").integer(-1)}}); });
  table.add("ops.LogSoftmax tf.nn.log_softmax tf.math.log_softmax",
            [](Call& call) { return ops::log_softmax({call.x()}, {{"axis", call["axis"].integer(-1)}}); });
}

}  // namespace graphmill::from_keras
