#include "ops/formulas/attention.h"

#include "ops/coordinates.h"
#include "ops/linear.h"
#include "ops/reduction.h"
#include "ops/rotary.h"

namespace graphmill::formulas {
namespace {

Expr for_each_head(const Attention& attention, const Expr& shared) {
  return shared.dim(1) == 1 ? shared : repeated(shared, 1, attention.query.dim(1) / shared.dim(1));
}

Expr causal_mask(const Attention& attention, const Dim& earlier) {
  const Expr own = positions_along(attention.query, 2);
  Builder& builder = own.builder();
  const Expr last = earlier == 0 ? own : own + size_value(builder, earlier);
  return positions(builder, attention.key.dim(2)) <= last;
}

Expr whole_mask(const Attention& attention) {
  if (!attention.is_causal) return attention.mask;
  return attention.mask ? attention.mask & causal_mask(attention, 0) : causal_mask(attention, 0);
}

/// Whether each element is picked, within a few steps, from constants that have no minus infinity.
bool is_surely_finite(const Value& value, int steps = 8) {
  if (value.constant()) return value.constant()->statistics().min > -HUGE_VAL;
  const Op* op = value.producer();
  if (!op || steps == 0) return false;
  if (op->is(ops::select))
    return is_surely_finite(*op->operand("a"), steps - 1) && is_surely_finite(*op->operand("b"), steps - 1);
  const bool picks = op->is(ops::identity) ||
                     (op->def().moves_data && op->def().has_operand("x") && !op->def().has_operand("constant_val"));
  return picks && is_surely_finite(*op->operand("x"), steps - 1);
}

}  // namespace

Expr split_heads(const Expr& x, const Dim& heads) {
  require(x.rank() == 3 && !surely_at_most(heads, 0), "cannot split {} into {} heads", x.type(), heads);
  return transposed(reshaped(x, {x.dim(0), x.dim(1), heads, x.dim(2) / heads}), {0, 2, 1, 3});
}

Expr merged_heads(const Expr& x) {
  return reshaped(transposed(x, {0, 2, 1, 3}), {x.dim(0), x.dim(2), x.dim(1) * x.dim(3)});
}

Expr appended(const Expr& past, const Expr& x) { return past ? concatenated({past, x}, 2) : x; }

void Attention::keep(const Expr& is_seen) { mask = mask ? mask & is_seen : is_seen; }

void Attention::keep_causal(const Dim& earlier) {
  if (earlier == 0) {
    is_causal = true;
  } else {
    keep(causal_mask(*this, earlier));
  }
}

void Attention::add_bias(const Expr& term) {
  if (term) bias = affine(cast_to(term, query.dtype()), {}, bias);
}

Expr Attention::result() const {
  const Expr either = mask && bias ? ops::select(mask, bias, -HUGE_VAL) : mask ? mask : bias;
  return guarded(ops::scaled_dot_product_attention({query, key, cast_to(value, query.dtype()), either},
                                                   {{"scale", scale}, {"is_causal", is_causal}}));
}

Expr Attention::scores() const {
  const Operand factor =
      scale != 0 ? Operand(scale) : ops::rsqrt(size_as(query.builder(), query.dim(3), query.dtype()));
  return ops::matmul({query * factor, for_each_head(*this, key)}, {{"transpose_y", true}});
}

Expr Attention::masked(const Expr& scores) const {
  const Expr is_seen = whole_mask(*this);
  return is_seen ? ops::select(is_seen, affine(scores, {}, bias), -HUGE_VAL) : affine(scores, {}, bias);
}

Expr Attention::mixed(const Expr& weights) const {
  return ops::matmul(weights, for_each_head(*this, cast_to(value, weights.dtype())));
}

Expr Attention::guarded(const Expr& attended) const {
  if (!mask && !bias) return attended;
  const Expr is_seen = whole_mask(*this);
  if (!bias) return ops::select(is_seen.rank() == 0 ? is_seen : reduced(ops::reduce_max, is_seen, {-1}), attended, 0);
  return zero_where_blind(attended, is_seen ? ops::select(is_seen, bias, -HUGE_VAL) : bias);
}

Expr any_true(const Expr& flags, int64_t axis, bool keep_dims) {
  return reduced(ops::reduce_max, cast_to(flags, DType::Float32), {axis}, keep_dims) > 0;
}

Expr attended_under(const Attention& attention, const Expr& mask, WhenBlind when_blind) {
  const Expr sees = any_true(mask, -1, true);
  const Expr query = when_blind == WhenBlind::Zeros ? attention.query : ops::select(sees, attention.query, 0);
  const Expr y = ops::scaled_dot_product_attention({query, attention.key, attention.value, mask | ~sees},
                                                   {{"scale", attention.scale}});
  return when_blind == WhenBlind::Zeros ? ops::select(sees, y, 0) : y;
}

Expr zero_where_blind(const Expr& attended, const Expr& mask) {
  if (is_surely_finite(*mask)) return attended;
  const Expr best = mask.rank() == 0 ? mask : reduced(ops::reduce_max, mask, {-1});
  return ops::select(best > -HUGE_VAL, attended, 0);
}

Expr capped(const Expr& scores, double cap) { return cap > 0 ? ops::tanh(scores / cap) * cap : scores; }

Expr rotated(const Expr& x, const Expr& cosines, const Expr& sines, const Expr& positions, bool interleaved) {
  const auto rows = [&](const Expr& table) { return positions ? gathered(table, positions, 0) : table; };
  return ops::rotary_embedding({x, rows(cosines), rows(sines)}, {{"interleaved", interleaved}});
}

}  // namespace graphmill::formulas
