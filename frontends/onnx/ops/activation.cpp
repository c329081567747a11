#include "ops/activation.h"

#include "frontends/onnx/table.h"
#include "ops/algebra.h"
#include "ops/reduction.h"
#include "support/text.h"

namespace graphmill::from_onnx {
namespace {

/// Before opset 13, Softmax and its kin took `axis` and all later axes as one.
Importer along_axis(std::function<Expr(const Expr& x, int64_t axis)> function) {
  return [function = std::move(function)](Node& node) {
    const Expr x = node.input(0);
    const int64_t axis = node.integer("axis", node.opset() >= 13 ? -1 : 1);
    if (node.opset() >= 13 || axis == -1) return function(x, axis);
    const int64_t first = normal_axis(axis, x.rank());
    if (product(sublist(x.shape(), first + 1)) == 1) return function(x, axis);
    const Shape merged = joined(sublist(x.shape(), 0, first), {product(sublist(x.shape(), first))});
    return reshaped(function(reshaped(x, merged), -1), x.shape());
  };
}

Expr hardmax(const Expr& x, int64_t axis) {
  const Expr best = ops::reduce_argmax({x}, {{"axis", axis}, {"keep_dims", true}});
  return cast_to(ops::equal(best, along(positions(x.builder(), x.dim(axis)), axis, x.rank())), x.dtype());
}

Expr prelu(Node& node) {
  const Expr x = node.input(0);
  const Expr slope = node.input(1);
  const bool is_per_channel = node.opset() < 7 && slope.rank() == 1 && x.rank() > 1;
  return ops::prelu(x, is_per_channel ? along(slope, 1, x.rank()) : slope);
}

Expr gelu(Node& node) {
  const std::string approximate = node.text("approximate", "none");
  require(approximate == "none" || approximate == "tanh", "the approximation {} is unknown", quote(approximate));
  return ops::gelu({node.input(0)}, {{"mode", approximate == "none" ? "EXACT" : "TANH_APPROXIMATION"}});
}

Expr swish(Node& node) {
  const Expr x = node.input(0);
  const double alpha = node.real("alpha", 1);
  return alpha == 1 ? ops::silu(x) : x * ops::sigmoid(x * alpha);
}

Expr shrink(Node& node) {
  const Expr x = cast_to(node.input(0), is_float(node.input(0).dtype()) ? node.input(0).dtype() : DType::Float64);
  const double bias = node.real("bias", 0);
  const double limit = node.real("lambd", 0.5);
  return cast_to(ops::select(x < -limit, x + bias, ops::select(x > limit, x - bias, 0)), node.input(0).dtype());
}

}  // namespace

void add_activation_importers(ImporterTable& table) {
  table.direct("Relu", ops::relu);
  table.direct("Sigmoid", ops::sigmoid);
  table.direct("Softplus", ops::softplus);
  table.direct("Softsign", ops::softsign);
  table.direct("Mish", ops::mish);
  table.direct("HardSwish", ops::hard_swish);
  table.direct("HardSigmoid", ops::sigmoid_hard, {{"alpha", 0.2}, {"beta", 0.5}});
  table.direct("LeakyRelu", ops::leaky_relu, {{"alpha", 0.01}});
  table.direct("ThresholdedRelu", ops::thresholded_relu, {{"alpha", 1.0}});
  table.direct("Elu", ops::elu, {{"alpha", 1.0}});
  table.direct("Celu", ops::celu, {{"alpha", 1.0}});
  table.direct("Selu", ops::selu, {{"alpha", 1.6732632423543772}, {"gamma", 1.0507009873554805}});
  table.add("PRelu", prelu);
  table.add("Gelu", gelu);
  table.add("Swish", swish);
  table.add("Shrink", shrink);
  table.add("GeGLU", [](Node& node) { return gelu(node) * node.input(1); });
  table.add("SwiGLU", [](Node& node) { return swish(node) * node.input(1); });
  table.add("Hardmax", along_axis(hardmax));
  table.add("Softmax", along_axis([](const Expr& x, int64_t axis) { return ops::softmax({x}, {{"axis", axis}}); }));
  table.add("LogSoftmax",
            along_axis([](const Expr& x, int64_t axis) { return ops::log_softmax({x}, {{"axis", axis}}); }));
}

}  // namespace graphmill::from_onnx
