#include "ops/activation.h"

#include <numbers>

#include "ops/algebra.h"
#include "ops/pointwise.h"
#include "ops/reduction.h"
#include "tensor/vector_math.h"

namespace graphmill::ops {
namespace {

using Formula = Expr (*)(const Expr& x, const Op& op);

OpDef activation(std::string name, std::vector<AttributeSpec> attributes, Formula formula,
                 Accepts accepts = Accepts::Floats) {
  return pointwise(
      std::move(name), {data("x")}, accepts,
      {.attributes = std::move(attributes), .decompose = [formula](Rewriter& op) { return formula(op["x"], *op); }});
}

/// The formula is given `x` less its maximum along the axis, so that no exponential overflows.
OpDef normalised_exponential(std::string name, Expr (*formula)(const Expr& shifted, const Ints& axes),
                             OpDef::Kernel kernel = {}) {
  return {
      .name = std::move(name),
      .operands = {data("x")},
      .attributes = {{"axis", -1}},
      .accepts = Accepts::Floats,
      .infer = shaped([](const Op& op) {
        op.axis();
        return op.shape();
      }),
      .kernel = std::move(kernel),
      .decompose =
          [formula](Rewriter& op) {
            const Ints axes{op->integer("axis")};
            return formula(op["x"] - reduced(reduce_max, op["x"], axes), axes);
          },
      .works_along_axis = true,
  };
}

Expr softmax_formula(const Expr& shifted, const Ints& axes) {
  const Expr weights = exp(shifted);
  return weights / reduced(reduce_sum, weights, axes);
}

Tensor softmax_kernel(const Op& op) {
  Ints axis_last = iota(0, op.rank());
  std::swap(axis_last[op.axis()], axis_last.back());
  const Tensor x = transposed(widened(op), axis_last);
  const Tensor result = Tensor::uninitialised(x.dtype(), x.shape());
  const int64_t length = std::max<int64_t>(x.shape().back(), 1);
  const auto normalise_rows = [&](int64_t first, int64_t count) {
    with_float_type(x.dtype(), [&]<class T>(T) {
      for (int64_t row = first; row < first + count; ++row)
        softmax_of(&x.data<T>()[row * length], &result.data<T>()[row * length], length);
    });
  };
  parallel_stretches(x.size() / length, normalise_rows, (1 << 15) / length);
  return transposed(result, axis_last);
}

/// exp(x) - 1 where x is negative, without the cancellation near 0.
Expr negative_part(const Expr& x) {
  const Expr negative = minimum(x, 0);
  return tanh(negative * 0.5) * (exp(negative) + 1);
}

Expr gelu_formula(const Expr& x, const Op& op) {
  using std::numbers::pi, std::numbers::sqrt2;
  const Expr step = op.text("mode") == "EXACT" ? erf(x / sqrt2) : tanh((x + x * x * x * 0.044715) * std::sqrt(2 / pi));
  return x * 0.5 * (step + 1);
}

}  // namespace

const OpDef relu = activation("relu", {}, [](const Expr& x, const Op&) { return maximum(x, 0); }, Accepts::Numbers);
const OpDef relu6 = activation("relu6", {}, [](const Expr& x, const Op&) { return clip(x, 0, 6); });
const OpDef sigmoid = unary<Accepts::Floats>("sigmoid", [](auto x) { return 1 / (1 + std::exp(-x)); });
const OpDef silu = activation("silu", {}, [](const Expr& x, const Op&) { return x * sigmoid(x); });
const OpDef softsign = activation("softsign", {}, [](const Expr& x, const Op&) { return x / (abs(x) + 1); });
const OpDef mish = activation("mish", {}, [](const Expr& x, const Op&) { return x * tanh(softplus(x)); });
const OpDef gelu = activation("gelu", {choice("mode", {"EXACT", "TANH_APPROXIMATION"})}, gelu_formula);

const OpDef softplus =
    unary<Accepts::Floats>("softplus", [](auto x) { return (x > 0 ? x : 0) + std::log1p(std::exp(-std::abs(x))); },
                           {.decompose = [](Rewriter& op) { return relu(op["x"]) + log(exp(-abs(op["x"])) + 1); }});

const OpDef sigmoid_hard = activation("sigmoid_hard", {{"alpha", 0.2}, {"beta", 0.5}}, [](const Expr& x, const Op& op) {
  return clip(x * op.real("alpha") + op.real("beta"), 0, 1);
});
const OpDef hard_swish =
    activation("hard_swish", {}, [](const Expr& x, const Op&) { return x * sigmoid_hard({x}, {{"alpha", 1.0 / 6}}); });
const OpDef leaky_relu = activation("leaky_relu", {{"alpha", 0.01}},
                                    [](const Expr& x, const Op& op) { return select(x < 0, x * op.real("alpha"), x); });
const OpDef thresholded_relu = activation("thresholded_relu", {{"alpha", 1.0}}, [](const Expr& x, const Op& op) {
  return select(x > op.real("alpha"), x, 0);
});
const OpDef elu = activation("elu", {{"alpha", 1.0}},
                             [](const Expr& x, const Op& op) { return relu(x) + negative_part(x) * op.real("alpha"); });
const OpDef celu = activation("celu", {{"alpha", 1.0}}, [](const Expr& x, const Op& op) {
  const double alpha = op.real("alpha");
  return alpha > 0 ? elu(x / alpha) * alpha : relu(x) + minimum((exp(x / alpha) - 1) * alpha, 0);
});
const OpDef selu =
    activation("selu", {{"alpha", 1.6732632423543772}, {"gamma", 1.0507009873554805}},
               [](const Expr& x, const Op& op) { return elu({x}, {{"alpha", op.real("alpha")}}) * op.real("gamma"); });

const OpDef prelu =
    pointwise("prelu", {data("x"), data("alpha")}, Accepts::Numbers,
              {.decompose = [](Rewriter& op) { return relu(op["x"]) + minimum(op["x"], 0) * op["alpha"]; }});

const OpDef softmax = normalised_exponential("softmax", softmax_formula, softmax_kernel);
const OpDef log_softmax = normalised_exponential("log_softmax", [](const Expr& shifted, const Ints& axes) {
  return shifted - log(reduced(reduce_sum, exp(shifted), axes));
});

void add_activation_ops(OpTable& table) {
  table.add("activation", {relu, relu6, sigmoid, silu, hard_swish, softplus, softsign, mish, gelu, leaky_relu, elu,
                           celu, thresholded_relu, selu, sigmoid_hard, prelu, softmax, log_softmax});
}

}  // namespace graphmill::ops
