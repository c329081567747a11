#include "ops/activation.h"

#include "frontends/pytorch/table.h"
#include "ops/reduction.h"

namespace graphmill::from_pytorch {
namespace {

using namespace ops;

Importer direct(const OpDef& def, const Attributes& attributes = {}) {
  return [&def, attributes](Node& node) { return def({floating(node.self())}, attributes); };
}

Expr hard_tanh(const Expr& x, double low, double high) {
  return low == 0 && high == 6 && is_float(x.dtype()) ? relu6(x) : clip(x, low, high);
}

Expr general_elu(Node& node) {
  const Expr x = node.self();
  const double alpha = node.real("alpha");
  const double scale = node.real("scale");
  const double input_scale = node.real("input_scale");
  if (input_scale != 1) return select(x > 0, x, (exp(x * input_scale) - 1) * alpha) * scale;
  return scale == 1 ? elu({x}, {{"alpha", alpha}}) : selu({x}, {{"alpha", alpha}, {"gamma", scale}});
}

Expr soft_plus(Node& node) {
  constexpr double saturated = 17;  // from here on, softplus(x) is x in float32
  const Expr x = node.self();
  const double beta = node.real("beta");
  const Expr steep = beta == 1 ? x : x * beta;
  const Expr smooth = beta == 1 ? softplus(x) : softplus(steep) / beta;
  return node.real("threshold") >= saturated ? smooth : select(steep > node.real("threshold"), x, smooth);
}

Expr gated_linear_unit(Node& node) {
  const Exprs halves = chunks(node.self(), node.axis(), 2);
  return halves[0] * sigmoid(halves[1]);
}

Expr parametric_relu(Node& node) {
  const Expr x = node.self();
  const Expr slope = node.tensor("weight", x.dtype());
  if (product(slope.shape()) == 1) return prelu(x, reshaped(slope, {}));
  return prelu(x, slope.rank() == 1 && node.schema().name == "aten::prelu" ? along(slope, 1, x.rank()) : slope);
}

Importer normalised(const OpDef& def) {
  return [&def](Node& node) {
    const Expr x = node.tensor("self", node.dtype(node.flag("half_to_float") ? DType::Float32 : node.self().dtype()));
    const Attributes axis{{"axis", node.axis()}};
    return x.rank() == 0 ? squeezed(def({unsqueezed(x, {0})}, axis), {0}) : def({x}, axis);
  };
}

/// A row that is all minus infinity gives zeros.
Expr safe_softmax(Node& node) {
  const Expr weights = normalised(softmax)(node).tensors[0];
  return select(reduced(reduce_max, node.self(), {node.axis()}) > -HUGE_VAL, weights, 0);
}

}  // namespace

void add_activation_importers(AtenTable& table) {
  table.add("relu",
            [](Node& node) { return is_float(node.self().dtype()) ? relu(node.self()) : maximum(node.self(), 0); });
  table.add("relu6", [](Node& node) { return hard_tanh(node.self(), 0, 6); });
  table.add("hardtanh", [](Node& node) { return hard_tanh(node.self(), node.real("min_val"), node.real("max_val")); });
  table.add("sigmoid special_expit", direct(sigmoid));
  table.add("silu", direct(silu));
  table.add("mish", direct(mish));
  table.add("selu", direct(selu));
  table.add("hardswish", direct(hard_swish));
  table.add("hardsigmoid", direct(sigmoid_hard, {{"alpha", 1.0 / 6}}));
  table.add("elu", general_elu);
  table.add("celu", [](Node& node) { return celu({node.self()}, {{"alpha", node.real("alpha")}}); });
  table.add("leaky_relu",
            [](Node& node) { return leaky_relu({node.self()}, {{"alpha", node.real("negative_slope")}}); });
  table.add("rrelu", [](Node& node) {
    return leaky_relu({node.self()}, {{"alpha", (node.real("lower") + node.real("upper")) / 2}});
  });
  table.add("prelu _prelu_kernel", parametric_relu);
  table.add("gelu", [](Node& node) {
    return gelu({node.self()}, {{"mode", node.text("approximate") == "tanh" ? "TANH_APPROXIMATION" : "EXACT"}});
  });
  table.add("softplus", soft_plus);
  table.add("log_sigmoid", [](Node& node) { return -softplus(-node.self()); });
  table.add("log_sigmoid_forward", [](Node& node) { return Exprs{-softplus(-node.self()), Expr()}; });
  table.add("glu", gated_linear_unit);
  table.add("threshold",
            [](Node& node) { return select(node.self() <= node.real("threshold"), node.real("value"), node.self()); });
  table.add("hardshrink", [](Node& node) { return select(abs(node.self()) <= node.real("lambd"), 0, node.self()); });
  table.add("softshrink",
            [](Node& node) { return node.self() - clip(node.self(), -node.real("lambd"), node.real("lambd")); });
  table.add("softmax _softmax special_softmax", normalised(softmax));
  table.add("log_softmax _log_softmax special_log_softmax", normalised(log_softmax));
  table.add("_safe_softmax", safe_softmax);
}

}  // namespace graphmill::from_pytorch
