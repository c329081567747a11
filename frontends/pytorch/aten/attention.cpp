#include "ops/formulas/attention.h"

#include "frontends/pytorch/aten/linear.h"
#include "frontends/pytorch/table.h"
#include "ops/activation.h"
#include "ops/normalisation.h"
#include "ops/reduction.h"

namespace graphmill::from_pytorch {
namespace {

using namespace ops;
using formulas::Attention;

Exprs dot_product_attention(Node& node) {
  require(node.real("dropout_p") == 0, "the model was saved in training mode; call model.eval() first");
  node.ignore({"enable_gqa"});  // the shapes say so too
  const Ints missing =
      iota(0, 4 - std::max({node.self().rank(), node.tensor("key").rank(), node.tensor("value").rank()}));
  const auto lifted = [&](Node::Name name) {
    return unsqueezed(node.tensor(name), iota(0, 4 - node.tensor(name).rank()));
  };
  Attention attention{.query = lifted("query"),
                      .key = lifted("key"),
                      .value = lifted("value"),
                      .scale = node.real("scale", 0),
                      .is_causal = node.flag("is_causal")};
  if (node.has("scale") && attention.scale == 0) attention.query = attention.query * 0;
  const Expr mask = node.tensor("attn_mask");
  mask&& mask.dtype() == DType::Bool ? attention.keep(mask) : attention.add_bias(mask);
  const Expr result = squeezed(attention.result(), missing);
  // The kernels behind it also give what gradients need.
  return node.schema().name.starts_with("aten::_") ? Exprs{result, Expr()} : result;
}

/// `nn.MultiheadAttention` on its fast path, whose mask is true for what is hidden.
Attention multi_head(Node& node, const Exprs& inputs, Node::Name heads) {
  enum MaskType : std::uint8_t { ForQueries, ForKeys };
  node.ignore({"embed_dim"});
  const Exprs weights = chunks(node.tensor("qkv_weight"), 0, 3);
  const Exprs biases = chunks(node.tensor("qkv_bias"), 0, 3);
  const auto projected = [&](int64_t i) {
    return formulas::split_heads(dense(inputs[i], weights[i], biases[i]), node.integer(heads));
  };
  Attention attention{.query = projected(0), .key = projected(1), .value = projected(2)};
  const bool is_for_keys = node.integer("mask_type", ForQueries) == ForKeys;
  if (const Expr hidden = node.tensor("mask", DType::Bool))
    attention.keep(~(is_for_keys && hidden.rank() == 2 ? unsqueezed(hidden, {1, 2}) : hidden));
  return attention;
}

Expr projected_out(Node& node, const Attention& attention) {
  return dense(formulas::merged_heads(attention.result()), node.tensor("proj_weight"), node.tensor("proj_bias"));
}

Exprs multi_head_attention(Node& node) {
  const Attention attention =
      multi_head(node, {node.tensor("query"), node.tensor("key"), node.tensor("value")}, "num_head");
  const bool averages = node.flag("average_attn_weights");
  if (!node.flag("need_weights")) return {projected_out(node, attention), Expr()};
  const Expr weights = softmax(attention.masked(attention.scores()));
  return {projected_out(node, attention), averages ? reduced(reduce_mean, weights, {1}, false) : weights};
}

Expr encoder_layer(Node& node) {
  const auto residual = [&](const Expr& x, Node::Name gamma, Node::Name beta,
                            const std::function<Expr(const Expr&)>& block) {
    const auto norm = [&](const Expr& y) {
      return layer_norm({y, node.tensor(gamma), node.tensor(beta)}, {{"epsilon", node.real("eps")}});
    };
    return node.flag("norm_first") ? x + block(norm(x)) : norm(x + block(x));
  };
  const Expr attended = residual(node.self(), "norm_weight_1", "norm_bias_1", [&](const Expr& x) {
    return projected_out(node, multi_head(node, {x, x, x}, "num_heads"));
  });
  return residual(attended, "norm_weight_2", "norm_bias_2", [&](const Expr& x) {
    const Expr hidden = dense(x, node.tensor("ffn_weight_1"), node.tensor("ffn_bias_1"));
    return dense((node.flag("use_gelu") ? gelu : relu)(hidden), node.tensor("ffn_weight_2"), node.tensor("ffn_bias_2"));
  });
}

}  // namespace

void add_attention_importers(AtenTable& table) {
  table.add("scaled_dot_product_attention _scaled_dot_product_flash_attention_for_cpu", dot_product_attention);
  table.add("_native_multi_head_attention", multi_head_attention);
  table.add("_transformer_encoder_layer_fwd", encoder_layer);
}

}  // namespace graphmill::from_pytorch
