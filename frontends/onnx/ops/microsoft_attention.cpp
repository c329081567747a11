#include "frontends/onnx/table.h"
#include "ops/activation.h"
#include "ops/coordinates.h"
#include "ops/formulas/attention.h"
#include "ops/indexing.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/quantisation.h"
#include "ops/reduction.h"

// onnxruntime's attention ops, as its CPU kernels compute them.
namespace graphmill::from_onnx {
namespace {

using namespace formulas;

/// `mask` has the keys to see as 0 and 1, or for each sequence its end, and after all the ends perhaps the starts.
Expr unpadded_keys(const Expr& mask, const Attention& attention) {
  require(mask.rank() >= 1 && mask.rank() <= 3, "a mask of shape {} is not supported", mask.shape());
  if (mask.rank() > 1) return unsqueezed(mask > 0, iota(1, 5 - mask.rank()));
  const Dim& batch = attention.query.dim(0);
  require(mask.dim(0) != batch * 3 + 2, "a mask with the starts of the queries is not supported");
  const Expr place = positions_as(mask.builder(), attention.key.dim(2), mask.dtype());
  if (mask.dim(0) == batch) return place < along(mask, 0, 4);
  const Expr bounds = reshaped(mask, {-1, batch, 1, 1, 1});
  // Without starts, the second row here is zeros.
  const Expr starts = reduced(ops::reduce_sum, bounds, {0}, false) - gathered(bounds, 0, 0);
  return (place >= starts) & (place < gathered(bounds, 0, 0));
}

/// The rest of Attention and MultiHeadAttention. Padding is only made unlikely, so a row with nothing else is defined.
Expr attended(const Node& node, Attention& attention, const Expr& mask, const Expr& past, const Expr& bias) {
  attention.scale = node.real("scale", 0);
  attention.add_bias(bias);
  if (mask) {
    const Expr penalty = node.builder().scalar(node.real("mask_filter_value", -10000), attention.query.dtype());
    attention.add_bias(ops::select(unpadded_keys(mask, attention), 0, penalty));
  }
  if (node.flag("unidirectional") && attention.query.dim(2) != 1) attention.keep_causal(past ? past.dim(-2) : 0);
  return merged_heads(attention.result());
}

/// `all` has the query, the key and the value side by side.
Exprs packed_attention(const Node& node, const Expr& all, const Expr& mask, const Expr& past, const Expr& bias) {
  require(!node.flag("past_present_share_buffer") && !node.flag("do_rotary"),
          "past_present_share_buffer and do_rotary are not supported; export the model for the CPU");
  const Ints sizes = node.ints("qkv_hidden_sizes");
  require(sizes.empty() || sizes.size() == 3, "qkv_hidden_sizes must have 3 entries");
  const Exprs parts = map(sizes.empty() ? chunks(all, -1, 3) : ops::split.all({all, sizes}, {{"axis", -1}}),
                          [&](const Expr& part) { return split_heads(part, node.integer("num_heads")); });
  const auto cached = [&](int64_t i) { return appended(past ? gathered(past, i, 0) : past, parts[i + 1]); };
  Attention attention{parts[0], cached(0), cached(1)};
  return {attended(node, attention, mask, past, bias),
          node.has_output(1) ? stacked({attention.key, attention.value}, 0) : Expr()};
}

Exprs attention(Node& node) {
  const Expr all = affine(ops::matmul(node.input(0), node.input(1)), {}, node.optional_input(2));
  return packed_attention(node, all, node.optional_input(3), node.optional_input(4), node.optional_input(5));
}

Exprs quantised_attention(Node& node) {
  const Expr x = ops::dequantize(node.input(0), node.input(3), node.optional_input(6));
  const Expr weight = ops::dequantize({node.input(1), node.input(4), node.optional_input(7)}, {{"axis", 1}});
  return packed_attention(node, ops::matmul(x, weight) + node.input(2), node.optional_input(5), node.optional_input(8),
                          {});
}

/// The query, the key and the value of a MultiHeadAttention, from any of the ways in which they may be packed.
Exprs projections(const Node& node) {
  const int64_t heads = node.integer("num_heads");
  Exprs parts;
  for (const Expr& input : sublist<Expr>(node.inputs(), 0, 3)) {
    if (input && input.rank() != 5) parts.push_back(input);
    for (int64_t i = 0; input && input.rank() == 5 && i < std::min<int64_t>(input.dim(3).value(), 4); ++i)
      parts.push_back(reshaped(gathered(input, i, 3), {input.dim(0), input.dim(1), input.dim(2) * input.dim(4)}));
  }
  require(parts.size() == 3, "needs a query, a key and a value");
  Dim begin = 0;
  for (Expr& part : parts) {
    if (part.rank() == 4) continue;  // from a cache, so with its bias
    const Dim end = begin + part.dim(2);
    if (const Expr bias = node.optional_input(3)) part = part + sliced(bias, 0, begin, end);
    part = split_heads(part, heads);
    begin = end;
  }
  return parts;
}

Exprs multi_head_attention(Node& node) {
  require(!node.optional_input(8) && !node.optional_input(9) && !node.has_output(3),
          "past_sequence_length, cache_indirection and qk are not supported; export the model without a shared buffer");
  const Exprs parts = projections(node);
  const Expr past = node.optional_input(6);
  Attention attention{parts[0], appended(past, parts[1]), appended(node.optional_input(7), parts[2])};
  return {attended(node, attention, node.optional_input(4), past, node.optional_input(5)), attention.key,
          attention.value};
}

/// The cache of a GroupQueryAttention. Each sequence has `filled` slots of the past, then the new ones, then zeros.
struct Cache {
  Expr updated(const Expr& past, const Expr& fresh) const {
    const Expr slot = unsqueezed(slots, {1});
    const Expr all = appended(past, fresh);
    const Expr gap = size_value(slot.builder(), past ? past.dim(2) : 0) - filled;
    const Expr source = ops::select(slot < filled, slot, slot + gap);
    const Expr last = size_value(slot.builder(), all.dim(2) - 1);
    const Expr indices = expanded(ops::minimum(source, last), {1, all.dim(1), 1, all.dim(3)});
    return ops::select(source <= last, ops::gather_along_axis({all, indices}, {{"axis", 2}}), 0);
  }

  Expr filled;  // [batch, 1, 1, 1]
  Expr slots;
};

Exprs grouped_projections(const Node& node) {
  const int64_t heads = node.integer("num_heads");
  const int64_t shared = node.integer("kv_num_heads");
  if (node.optional_input(1))
    return {split_heads(node.input(0), heads), split_heads(node.input(1), shared), split_heads(node.input(2), shared)};
  return ops::split.all({split_heads(node.input(0), Dim(shared) * 2 + heads), Ints{heads, shared, shared}},
                        {{"axis", 1}});
}

Exprs group_query_attention(Node& node) {
  require(!node.has_output(3), "output_qk is not supported");
  Builder& builder = node.builder();
  Exprs parts = grouped_projections(node);
  const Expr past = node.optional_input(3);
  const Expr ends = reshaped(cast_to(node.input(5), DType::Int64), {-1, 1, 1, 1}) + 1;
  const Expr total = scalar_as(node.input(6), DType::Int64);
  const Cache cache{ops::maximum(ends - size_value(builder, parts[0].dim(2)), 0),
                    positions_below(past ? ops::maximum(total, size_value(builder, past.dim(2))) : total)};
  const Expr own = cache.filled + positions_along(parts[0], 2);
  if (node.flag("do_rotary")) {
    const Expr places = node.optional_input(9) ? node.input(9) : squeezed(own, {1, 3});
    for (const int i : {0, 1})
      parts[i] = rotated(parts[i], node.input(7), node.input(8), places, node.flag("rotary_interleaved"));
  }
  Attention attention{parts[0], cache.updated(past, parts[1]), cache.updated(node.optional_input(4), parts[2]),
                      node.real("scale", 0)};
  attention.keep(cache.slots <= own);
  if (const int64_t window = node.integer("local_window_size", -1); window >= 0)
    attention.keep(cache.slots > own - window);
  if (const Expr bias = node.optional_input(10))
    attention.add_bias(gathered(bias, ops::minimum(cache.slots, total - 1), 3));

  // A sink takes its share of each softmax, and has no value.
  Expr sink = along(node.optional_input(11), 1, 4);
  if (!sink && node.integer("smooth_softmax", -1) == 1) sink = builder.scalar(0, parts[0].dtype());
  if (!sink && node.real("softcap", 0) <= 0) return {merged_heads(attention.result()), attention.key, attention.value};
  const Expr scores = attention.masked(capped(attention.scores(), node.real("softcap", 0)));
  const Expr share = sink ? ops::sigmoid(reduced(ops::reduce_log_sum_exp, scores, {3}) - sink) : Expr();
  return {merged_heads(affine(attention.mixed(ops::softmax(scores)), share, {})), attention.key, attention.value};
}

Expr rotary_embedding(Node& node) {
  require(!node.flag("is_packed_batching") && node.real("scale", 1) == 1,
          "is_packed_batching and scale are not supported");
  const Expr input = node.input(0);
  const Dim turned = node.input(2).dim(1) * 2;
  const int64_t heads = node.integer("num_heads", 0);
  const Expr x = input.rank() == 4 ? input : split_heads(input, heads > 0 ? heads : input.dim(2) / turned);
  const int64_t stated = node.integer("rotary_embedding_dim", 0);
  require(!surely_differ(turned, stated > 0 ? stated : x.dim(3)), "cos_cache does not fit the size of a head");
  // A single position is that of the first token.
  Expr places = node.input(1);
  if (places.rank() < 2)
    places = unsqueezed(positions(node.builder(), x.dim(2)) + scalar_as(places, DType::Int64), {0});
  const Expr result = rotated(x, node.input(2), node.input(3), places, node.flag("interleaved"));
  return input.rank() == 4 ? result : merged_heads(result);
}

}  // namespace

void add_microsoft_attention_importers(ImporterTable& table) {
  table.add("com.microsoft.Attention", attention);
  table.add("com.microsoft.QAttention", quantised_attention);
  table.add("com.microsoft.MultiHeadAttention", multi_head_attention);
  table.add("com.microsoft.GroupQueryAttention", group_query_attention);
  table.add("com.microsoft.RotaryEmbedding", rotary_embedding);
}

}  // namespace graphmill::from_onnx
