#include "ops/formulas/attention.h"

#include "frontends/keras/call.h"
#include "ops/activation.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/reduction.h"

namespace graphmill::from_keras {
namespace {

Expr both(const Expr& a, const Expr& b) { return a && b ? a & b : a ? a : b; }

/// [queries, keys]: how far each query lies after each key.
Expr distances(Builder& builder, const Dim& queries, const Dim& keys) {
  return unsqueezed(positions(builder, queries), {1}) - positions(builder, keys);
}

/// MultiHeadAttention and GroupedQueryAttention.
class MultiHead {
 public:
  explicit MultiHead(Call& call)
      : call_(&call),
        query_(call.argument(0, "query")),
        value_(call.argument(1, "value")),
        key_(call.argument(2, "key") ? call.argument(2, "key") : value_),
        rank_(floats(query_).rank()),
        gives_scores_(call["return_attention_scores"].flag()) {
    axes_ = call["attention_axes"] ? normal_axes(call["attention_axes"].ints(), rank_) : iota(1, rank_ - 1);
    perm_ = iota(0, rank_ - 1);
    std::erase_if(perm_, [&](int64_t axis) { return contains(axes_, axis); });
    batch_ = picked(floats(query_).shape(), perm_);
    perm_ = joined(joined(perm_, axes_), {rank_ - 1});
    require(std::ssize(perm_) == rank_ && !axes_.empty() && !batch_.empty(), "cannot attend over the axes {}", axes_);
  }

  Exprs run() {
    formulas::Attention attention;
    attention.query = heads(query_, "query");
    attention.key = heads(key_, "key");
    const Expr gate = call()["use_gate"].flag() ? ops::sigmoid(heads(query_, "gate")) : Expr();
    attention.value = heads(value_, "value");
    const Expr mask = whole_mask(attention);

    Expr scores;
    Expr attended;
    if (gives_scores_) {
      scores = masked_softmax(attention.scores(), {-1}, mask, softmax_zeroes_masked(call()));
      attended = attention.mixed(scores);
    } else {
      attended = fused(attention, mask);
    }
    const Expr kernel = call().weight("attention_output/kernel");
    const Shape widths = sublist(kernel.shape(), 2);
    const Expr bias = call().weight_if(call()["use_bias"].flag(true), "attention_output/bias");
    const Expr y = projected(formulas::merged_heads(affine(attended, gate, {})), kernel, 2, bias);
    const Shape leading = joined(batch_, attended_sizes(query_));
    const Ints back =
        joined(sublist(ops::inverse_permutation(perm_), 0, -1), iota(rank_ - 1, rank_ - 1 + std::ssize(widths)));
    const Expr output = transposed(reshaped(y, joined(leading, widths)), back);
    hand_on_masks();
    return gives_scores_ ? Exprs{output, reshaped(scores, score_shape(scores.dim(1)))} : output;
  }

 private:
  Call& call() const { return *call_; }
  Expr floats(const Argument& x) const { return cast_to(call().tensor(x), call().dtype()); }

  Shape attended_sizes(const Argument& x) const {
    require(floats(x).rank() == rank_, "its query, key and value must have one rank");
    return picked(floats(x).shape(), axes_);
  }

  Shape score_shape(const Dim& heads) const {
    return joined(joined(batch_, {heads}), joined(attended_sizes(query_), attended_sizes(key_)));
  }

  /// The first `inputs` axes of the kernel are summed over.
  static Expr projected(const Expr& x, const Expr& kernel, int64_t inputs, const Expr& bias) {
    const Dim outputs = product(sublist(kernel.shape(), inputs));
    const Expr y = ops::matmul(x, reshaped(kernel, {product(sublist(kernel.shape(), 0, inputs)), outputs}));
    return bias ? y + reshaped(bias, {outputs}) : y;
  }

  /// [batch, heads, sequence, size], where the first and the third may each stand for several axes.
  Expr heads(const Argument& given, const std::string& role) {
    const Dim length = product(attended_sizes(given));
    const Expr x = transposed(floats(given), perm_);
    const Expr sequences = reshaped(x, {product(sublist(x.shape(), 0, std::ssize(batch_))), length, x.dim(-1)});
    const Expr kernel = call().weight(role + "/kernel");
    const Expr bias = call().weight_if(call()["use_bias"].flag(true), role + "/bias");
    return formulas::split_heads(projected(sequences, kernel, 1, bias), kernel.dim(1));
  }

  Expr own_mask(const Argument& x) const { return call().import.version.is_at_least(2, 10) ? x.mask() : Expr(); }

  Expr mask_of(const Argument& x, std::string_view key, int64_t new_axis) const {
    const Expr mask = call()[key] ? cast_to(call().tensor(call()[key]), DType::Bool) : own_mask(x);
    return mask ? unsqueezed(mask, {new_axis}) : mask;
  }

  /// It broadcasts against the scores. If being causal is all that there is to it, `attention` is told that instead.
  Expr whole_mask(formulas::Attention& attention) const {
    const Argument given = call().argument(call().is_keras3() ? 6 : 3, "attention_mask");
    Expr mask = both(mask_of(query_, "query_mask", -1), mask_of(value_, "value_mask", -2));
    if (call().argument(2, "key")) mask = both(mask, mask_of(key_, "key_mask", -2));
    if (given) mask = both(mask, cast_to(call().tensor(given), DType::Bool));
    const auto apart = [&] { return distances(call().builder(), floats(query_).dim(1), floats(key_).dim(1)); };
    if (const Argument window = call()["sliding_window"]) mask = both(mask, ops::abs(apart()) < window.integer());
    if (call()["use_causal_mask"].flag()) {
      attention.is_causal = !mask && !gives_scores_ && rank_ == 3;
      if (!attention.is_causal) mask = both(mask, apart() >= 0);
    }
    if (!mask) return mask;
    const Shape scores = score_shape(attention.query.dim(1));
    const int64_t head_axis = -2 * std::ssize(axes_) - 1;
    require(mask.rank() + 1 >= -head_axis, "the mask {} lacks an axis for the queries or the keys", mask.type());
    while (mask.rank() < std::ssize(scores)) mask = unsqueezed(mask, {head_axis});
    if (rank_ == 3) return mask;
    return reshaped(expanded(mask, scores), joined(sublist(attention.query.shape(), 0, 3), {attention.key.dim(2)}));
  }

  /// A query that sees no key gives zeros only where Keras uses its layer Softmax.
  Expr fused(const formulas::Attention& attention, const Expr& mask) const {
    using enum formulas::WhenBlind;
    const bool gives_zeros = softmax_zeroes_masked(call()) && (call()["dropout"].real(0) > 0 || rank_ != 3);
    return mask ? formulas::attended_under(attention, mask, gives_zeros ? Zeros : Uniform) : attention.result();
  }

  /// MultiHeadAttention of Keras 3 takes the masks off its inputs, so that their later readers have none.
  void hand_on_masks() {
    call().masks = {own_mask(query_)};
    if (!call().import.version.is_at_least(3, 8) || !call().layer.is("MultiHeadAttention")) return;
    for (const Argument* x : {&query_, &key_, &value_}) {
      if (x->shared_mask) *x->shared_mask = {};
    }
  }

  Call* call_;
  Argument query_;
  Argument value_;
  Argument key_;
  int64_t rank_;
  bool gives_scores_;
  Ints axes_;
  Ints perm_;  // to the batch axes, the attended ones and the features
  Shape batch_;
};

/// Luong's scores, or Bahdanau's.
Expr single_head_scores(Call& call, const Expr& query, const Expr& key) {
  const bool is_additive = call.layer.is("AdditiveAttention");
  const Expr scale = call.weight_if(call["use_scale"].flag(is_additive), "scale");
  if (!is_additive && call["score_mode"].text("dot") == "dot")
    return affine(ops::matmul({query, key}, {{"transpose_y", true}}), scale, {});
  const Expr sums = unsqueezed(query, {-2}) + unsqueezed(key, {-3});
  if (is_additive) return reduced(ops::reduce_sum, affine(ops::tanh(sums), scale, {}), {-1}, false);
  return reduced(ops::reduce_sum, ops::tanh(affine(sums, scale, {})), {-1}, false) * call.weight("concat_score_weight");
}

Exprs single_head(Call& call) {
  const std::vector<Argument> inputs = call.inputs().one_or_more();
  require(inputs.size() == 2 || inputs.size() == 3, "takes a query, a value and perhaps a key");
  const std::vector<Argument> given = call.argument(1, "mask").one_or_more();
  const auto mask_of = [&](std::size_t i, int64_t new_axis) {
    const Expr mask = given.empty() ? inputs[i].mask() : i < given.size() ? given[i].value : Expr();
    return mask ? unsqueezed(cast_to(mask, DType::Bool), {new_axis}) : mask;
  };
  const Expr scores = single_head_scores(call, call.tensor(inputs[0]), call.tensor(inputs.back()));
  Expr visible = mask_of(1, -2);
  if (call["use_causal_mask"].flag() || call["causal"].flag())
    visible = both(visible, distances(call.builder(), scores.dim(-2), scores.dim(-1)) >= 0);
  const Expr weights = masked_softmax(scores, {-1}, visible, call.import.version.is_at_least(3, 16));
  Expr y = ops::matmul(weights, call.tensor(inputs[1]));
  if (const Expr is_present = mask_of(0, -1)) {
    y = ops::select(is_present, y, 0);
    call.masks = {squeezed(is_present, {-1})};
  }
  return call["return_attention_scores"].flag() ? Exprs{y, weights} : y;
}

/// On [batch, sequence, heads, size].
Expr dot_product_attention(Call& call) {
  if (call["attn_logits_soft_cap"] || call.argument(3, "bias")) return {};
  const auto heads = [&](std::size_t position, std::string_view key) {
    return transposed(call.tensor(call.argument(position, key)), {0, 2, 1, 3});
  };
  const formulas::Attention attention{.query = heads(0, "query"),
                                      .key = heads(1, "key"),
                                      .value = heads(2, "value"),
                                      .scale = call.argument(5, "scale").real(0),
                                      .is_causal = call["is_causal"].flag()};
  const Argument given = call.argument(4, "mask");
  if (!given) return transposed(attention.result(), {0, 2, 1, 3});
  Expr mask = cast_to(call.tensor(given), DType::Bool);
  if (attention.is_causal) mask = mask & (distances(call.builder(), attention.query.dim(2), attention.key.dim(2)) >= 0);
  return transposed(formulas::attended_under(attention, mask, formulas::WhenBlind::Uniform), {0, 2, 1, 3});
}

}  // namespace

void add_attention_layers(Importers& table) {
  table.add("MultiHeadAttention GroupedQueryAttention GroupQueryAttention",
            [](Call& call) { return MultiHead(call).run(); });
  table.add("Attention AdditiveAttention", single_head);
  table.add("ops.DotProductAttention", dot_product_attention);
}

}  // namespace graphmill::from_keras
