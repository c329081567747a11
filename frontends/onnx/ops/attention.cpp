#include "ops/formulas/attention.h"
#include "frontends/onnx/table.h"
#include "ops/activation.h"
#include "ops/coordinates.h"
#include "ops/indexing.h"

namespace graphmill::from_onnx {
namespace {

using namespace formulas;

Expr as_heads(const Node& node, std::size_t position, std::string_view count) {
  const Expr x = node.input(position);
  return x.rank() == 4 ? x : split_heads(x, node.integer(count));
}

/// From opset 24, a mask may stop short of the last keys, which are then hidden.
void apply_mask(const Node& node, Attention& attention) {
  Expr mask = node.input(3);
  const Dim& keys = attention.key.dim(2);
  if (node.opset() >= 24 && mask.rank() > 0 && mask.dim(-1) != keys) {
    const Expr place = positions(node.builder(), keys);
    const Expr last = size_value(node.builder(), mask.dim(-1) - 1);
    attention.keep(place <= last);
    mask = gathered(mask, ops::minimum(place, last), -1);
  }
  mask.dtype() == DType::Bool ? attention.keep(mask) : attention.add_bias(mask);
}

Exprs attention(Node& node) {
  const Expr past = node.optional_input(4);
  Attention attention{.query = as_heads(node, 0, "q_num_heads"),
                      .key = appended(past, as_heads(node, 1, "kv_num_heads")),
                      .value = appended(node.optional_input(5), as_heads(node, 2, "kv_num_heads")),
                      .scale = node.real("scale", 0)};
  if (node.optional_input(3)) apply_mask(node, attention);
  if (node.flag("is_causal")) attention.keep_causal(past ? past.dim(2) : 0);
  if (const Expr lengths = node.optional_input(6))
    attention.keep(positions(node.builder(), attention.key.dim(2)) < along(lengths, 0, 4));

  Expr result;
  Expr shown;
  if (node.has_output(3) || node.real("softcap", 0) > 0) {
    Exprs stages = attention.scores();
    stages.push_back(attention.masked(stages.back()));
    stages.push_back(capped(stages.back(), node.real("softcap", 0)));
    const DType dtype = attention.query.dtype();
    stages.push_back(cast_to(ops::softmax(cast_to(stages.back(), node.dtype("softmax_precision", dtype))), dtype));
    const int64_t mode = node.integer("qk_matmul_output_mode", 0);
    require(mode >= 0 && mode < std::ssize(stages), "qk_matmul_output_mode cannot be {}", mode);
    result = attention.mixed(stages.back());
    if (node.real("softcap", 0) <= 0) result = attention.guarded(result);  // a cap leaves no infinity
    shown = stages[mode];
  } else {
    result = attention.result();
  }
  return {node.input(0).rank() == 4 ? result : merged_heads(result), attention.key, attention.value, shown};
}

Expr rotary_embedding(Node& node) {
  const Expr x = as_heads(node, 0, "num_heads");
  const int64_t stated = node.integer("rotary_embedding_dim", 0);
  const Dim pairs = (stated == 0 ? x.dim(3) : stated) / 2;
  require(!surely_differ(node.input(1).dim(-1), pairs), "cos_cache must have {} columns", pairs);
  const Expr result = rotated(x, node.input(1), node.input(2), node.optional_input(3), node.flag("interleaved"));
  return node.input(0).rank() == 4 ? result : merged_heads(result);
}

Expr tensor_scatter(Node& node) {
  const Expr cache = node.input(0);
  const Expr update = node.input(1);
  const int64_t axis = node.integer("axis", -2);
  const std::string mode = node.text("mode", "linear");
  require(mode == "linear" || mode == "circular", "the mode {:?} is unknown", mode);
  Expr slots = affine(positions_along(update, axis), {}, along(node.optional_input(2), 0, update.rank()));
  if (mode == "circular") slots = ops::mod(slots, size_value(node.builder(), cache.dim(axis)));
  return ops::scatter_along_axis({cache, expanded(slots, update.shape()), update}, {{"axis", axis}});
}

}  // namespace

void add_attention_importers(ImporterTable& table) {
  table.add("Attention", attention);
  table.add("RotaryEmbedding", rotary_embedding);
  table.add("TensorScatter", tensor_scatter);
}

}  // namespace graphmill::from_onnx
