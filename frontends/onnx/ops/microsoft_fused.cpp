#include "frontends/onnx/table.h"
#include "ops/activation.h"
#include "ops/algebra.h"
#include "ops/linear.h"
#include "ops/normalisation.h"
#include "ops/reduction.h"
#include "ops/window.h"

// What onnxruntime's optimisers make of several plain ops.
namespace graphmill::from_onnx {
namespace {

Expr activated(const Expr& x, const std::string& name, const Reals& parameters) {
  const auto parameter = [&](std::size_t i) {
    require(i < parameters.size(), "the activation {} lacks a parameter", name);
    return parameters[i];
  };
  if (name.empty()) return x;
  if (name == "Relu") return ops::relu(x);
  if (name == "Tanh") return ops::tanh(x);
  if (name == "Sigmoid") return ops::sigmoid(x);
  if (name == "LeakyRelu") return ops::leaky_relu({x}, {{"alpha", parameter(0)}});
  if (name == "HardSigmoid") return ops::sigmoid_hard({x}, {{"alpha", parameter(0)}, {"beta", parameter(1)}});
  require(name == "Clip", "the activation {:?} is not supported", name);
  return ops::clip(x, parameter(0), parameter(1));
}

Expr fused_conv(Node& node) {
  const Expr y = ops::conv({node.input(0), node.input(1), node.optional_input(2)},
                           joined(window_attributes(node), {{"groups", node.integer("group", 1)}}));
  return activated(affine(y, {}, node.optional_input(3)), node.text("activation", ""), node.reals("activation_params"));
}

Expr times(const Expr& x, double factor) { return x && factor != 1 ? x * factor : x; }

Expr fused_matmul(Node& node) {
  const auto operand = [&](std::size_t position, std::string_view flag) {
    return node.flag(flag) ? moved_axis(node.input(position), 0, -2) : node.input(position);
  };
  return times(ops::matmul({operand(0, "transBatchA"), operand(1, "transBatchB")},
                           {{"transpose_x", node.flag("transA")}, {"transpose_y", node.flag("transB")}}),
               node.real("alpha", 1));
}

Expr fused_gemm(Node& node) {
  const Expr product = fused_matmul(node);
  return activated(affine(product, {}, times(node.optional_input(2), node.real("beta", 1))),
                   node.text("activation", ""), {node.real("activation_alpha", 0), node.real("activation_beta", 0)});
}

Importer gelu(const char* mode) {
  return
      [mode](Node& node) { return ops::gelu({affine(node.input(0), {}, node.optional_input(1))}, {{"mode", mode}}); };
}

Exprs simplified_layer_norm(Node& node) {
  const Expr gamma = node.input(1);
  const Expr x = cast_to(node.input(0), gamma.dtype());
  const int64_t axis = node.integer("axis", -1);
  const double epsilon = node.real("epsilon", 1e-5);
  const Expr y = ops::rms_norm({x, gamma}, {{"axis", axis}, {"epsilon", epsilon}});
  if (!node.has_output(1)) return y;
  const Expr squares = ops::square(cast_to(x, node.dtype("stash_type", DType::Float32)));
  return {y, ops::rsqrt(reduced(ops::reduce_mean, squares, iota(normal_axis(axis, x.rank()), x.rank())) + epsilon)};
}

/// The second and third outputs are for training, and onnxruntime leaves them unset.
Exprs skip_norm(const Node& node, const OpDef& norm, const Expr& beta, const Expr& bias) {
  const Expr sum = affine(node.input(0) + node.input(1), {}, bias);
  return {norm({sum, node.input(2), beta}, {{"axis", -1}, {"epsilon", node.real("epsilon", 1e-12)}}), {}, {}, sum};
}

Exprs embed_layer_norm(Node& node) {
  const Expr ids = node.input(0);
  const Expr places = node.optional_input(8) ? node.input(8) : positions(node.builder(), ids.dim(1));
  Expr sum = gathered(node.input(2), ids, 0);
  sum = sum + gathered(node.input(3), places, 0);
  if (node.optional_input(1)) sum = sum + gathered(node.input(4), node.input(1), 0);
  const Expr lengths = node.optional_input(7)
                           ? reduced(ops::reduce_sum, cast_to(ops::equal(node.input(7), 1), DType::Int32), {1}, false)
                           : full(node.builder(), {ids.dim(0)}, 0, DType::Int32);
  return {
      ops::layer_norm({sum, node.input(5), node.input(6)}, {{"axis", -1}, {"epsilon", node.real("epsilon", 1e-12)}}),
      lengths, sum};
}

}  // namespace

void add_microsoft_fused_importers(ImporterTable& table) {
  table.add("com.microsoft.FusedConv", fused_conv);
  table.add("com.microsoft.FusedMatMul", fused_matmul);
  table.add("com.microsoft.FusedGemm", fused_gemm);
  table.add("com.microsoft.Gelu", gelu("EXACT"));
  table.add("com.microsoft.BiasGelu", gelu("EXACT"));
  table.add("com.microsoft.FastGelu", gelu("TANH_APPROXIMATION"));
  table.add("com.microsoft.QuickGelu",
            [](Node& node) { return node.input(0) * ops::sigmoid(times(node.input(0), node.real("alpha", 1.702))); });
  table.add("SimplifiedLayerNormalization", simplified_layer_norm);  // onnxruntime put it in ONNX's own domain
  table.add("com.microsoft.SkipLayerNormalization", [](Node& node) {
    return skip_norm(node, ops::layer_norm, node.optional_input(3), node.optional_input(4));
  });
  table.add("com.microsoft.SkipSimplifiedLayerNormalization",
            [](Node& node) { return skip_norm(node, ops::rms_norm, {}, node.optional_input(3)); });
  table.add("com.microsoft.EmbedLayerNormalization", embed_layer_norm);
}

}  // namespace graphmill::from_onnx
