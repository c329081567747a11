#include "frontends/coreml/node.h"
#include "ops/algebra.h"
#include "ops/einsum.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/normalisation.h"
#include "ops/reduction.h"
#include "ops/window.h"

namespace graphmill::from_coreml {
namespace {

using namespace ops;

/// `pad` counts only where `pad_type` is custom.
Attributes geometry(const Node& node) {
  const std::string pad_type = node.word("pad_type", "valid");
  return {{"strides", node.ints("strides", Ints())},
          {"dilations", node.ints("dilations", Ints())},
          {"pad_type", pad_type == "valid" ? "custom" : pad_type},
          {"pad", pad_type == "custom" ? node.ints("pad", Ints()) : Ints()}};
}

Expr pool(const Node& node, const OpDef& def, const Attributes& more = {}) {
  const Attributes window{{"kernel_sizes", node.ints("kernel_sizes")}, {"ceil_mode", node.flag("ceil_mode")}};
  return def({node["x"]}, joined(joined(geometry(node), window), more));
}

Ints sized_list(const Node& node, std::string_view name, int64_t length, int64_t fallback) {
  Ints list = node.ints(name, Ints(length, fallback));
  require(std::ssize(list) == length, "{} {} must have {} entries", name, list, length);
  return list;
}

/// The result is a stretch of the full convolution: `pad` or the centre gives its start, and `output_shape` its size.
Expr transposed_convolution(const Node& node) {
  const Expr x = node["x"];
  const int64_t count = std::max<int64_t>(x.rank() - 2, 0);
  const std::string pad_type = node.word("pad_type", "valid");
  const Ints strides = sized_list(node, "strides", count, 1);
  const Ints dilations = sized_list(node, "dilations", count, 1);
  Ints pad = pad_type == "custom" ? sized_list(node, "pad", 2 * count, 0) : Ints(2 * count, 0);
  Ints output_padding;
  for (const int64_t i : iota(0, count)) {
    const Dim full = (x.dim(i + 2) - 1) * strides[i] + (node["weight"].dim(i + 2) - 1) * dilations[i] + 1;
    Dim size = pad_type == "same" ? x.dim(i + 2) * strides[i] : full - pad[2 * i] - pad[2 * i + 1];
    if (node.has("output_shape")) size = sized_list(node, "output_shape", x.rank(), 0)[i + 2];
    const int64_t excess = (full - size).value();
    if (pad_type == "same") pad[2 * i] = std::max<int64_t>(excess, 0) / 2;
    pad[2 * i + 1] = std::max<int64_t>(excess - pad[2 * i], 0);
    output_padding.push_back(std::max<int64_t>(pad[2 * i] - excess, 0));
  }
  return conv_transpose(Operands(node.promoted({"x", "weight", "bias"})), {{"strides", strides},
                                                                           {"dilations", dilations},
                                                                           {"pad", pad},
                                                                           {"output_padding", output_padding},
                                                                           {"groups", node.integer("groups", 1)}});
}

Attributes epsilon_of(const Node& node) { return {{"epsilon", node.real("epsilon", 1e-5)}}; }

/// Ours takes only the last axes.
Expr any_layer_norm(const Node& node) {
  Exprs operands = node.promoted({"x", "gamma", "beta"});
  const int64_t rank = node["x"].rank();
  Ints axes = normal_axes(node.ints("axes", iota(0, rank)), rank);
  std::ranges::sort(axes);
  if (axes == Ints{1} && rank > 2) return channel_norm(Operands(operands), epsilon_of(node));
  Ints others = iota(0, rank);
  std::erase_if(others, [&](int64_t axis) { return contains(axes, axis); });
  const Ints perm = joined(others, axes);
  operands[0] = transposed(operands[0], perm);
  const Expr y = layer_norm(Operands(operands), joined(epsilon_of(node), {{"axis", -std::ssize(axes)}}));
  return transposed(y, inverse_permutation(perm));
}

Expr l2_norm(const Node& node) {
  const Expr x = node.wide("x");
  return x * rsqrt(reduced(reduce_sum_square, x, {-3, -2, -1}) + node.real("epsilon", 1e-6));
}

Expr response_norm(const Node& node) {
  require(node.integer("size") % 2 == 1, "Core ML does not say where a window of even size has its extra channel");
  return local_response_norm({node["x"]}, {{"size", node.integer("size")},
                                           {"alpha", node.real("alpha", 1e-4)},
                                           {"beta", node.real("beta", 0.75)},
                                           {"k", node.real("k", 1)}});
}

}  // namespace

void add_layer_importers(ImporterTable& table) {
  table["conv"] = [](const Node& node) {
    return conv(Operands(node.promoted({"x", "weight", "bias"})),
                joined(geometry(node), {{"groups", node.integer("groups", 1)}}));
  };
  table["conv_transpose"] = transposed_convolution;
  table["max_pool"] = [](const Node& node) { return pool(node, max_pool); };
  table["l2_pool"] = [](const Node& node) { return pool(node, lp_pool); };
  table["avg_pool"] = [](const Node& node) {
    return pool(node, avg_pool, {{"exclude_padding_from_average", node.flag("exclude_padding_from_average")}});
  };

  table["linear"] = [](const Node& node) { return linear.all(node.promoted({"x", "weight", "bias"})); };
  table["matmul"] = [](const Node& node) {
    return matmul.all(node.promoted({"x", "y"}),
                      {{"transpose_x", node.flag("transpose_x")}, {"transpose_y", node.flag("transpose_y")}});
  };
  table["einsum"] = [](const Node& node) {
    return einsum.all(node.tuple("values"), {{"equation", node.text("equation")}});
  };
  table["scaled_dot_product_attention"] = [](const Node& node) {
    return scaled_dot_product_attention(node["query"], node["key"], node["value"], node.optional("attn_mask"));
  };

  table["batch_norm"] = [](const Node& node) {
    return batch_norm.all(node.promoted({"x", "mean", "variance", "gamma", "beta"}), epsilon_of(node));
  };
  table["instance_norm"] = [](const Node& node) {
    return instance_norm.all(node.promoted({"x", "gamma", "beta"}), epsilon_of(node));
  };
  table["layer_norm"] = any_layer_norm;
  table["l2_norm"] = l2_norm;
  table["local_response_norm"] = response_norm;
}

}  // namespace graphmill::from_coreml
