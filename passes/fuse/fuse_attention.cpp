#include "ops/activation.h"
#include "ops/algebra.h"
#include "ops/formulas/attention.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/shaping.h"
#include "passes/common/graph.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

/// query * transpose(key) * scale + mask
struct Scores {
  Expr query;
  Expr key;
  double scale = 1;
  Expr mask;
};

Exprs operands_of(const Expr& x) { return x.builder().use(x->producer()->operands()); }

/// If `x` is something times a positive number: those two.
std::optional<std::pair<Expr, double>> as_multiple(const Expr& x) {
  const bool divides = x.made_by(ops::real_div) != nullptr;
  if (!divides && !x.made_by(ops::mul)) return std::nullopt;
  Exprs operands = operands_of(x);
  if (!divides && operands[0]->scalar()) std::swap(operands[0], operands[1]);
  const double number = scalar_beside(operands[1], operands[0]).value_or(0);
  if (number <= 0 || !std::isfinite(number)) return std::nullopt;
  return std::pair(operands[0], divides ? 1 / number : number);
}

/// An operand of the first product without its factor, which goes into `scale`.
Expr unscaled(Expr x, bool swaps_axes, double& scale) {
  const auto strip = [&] {
    const auto [rest, factor] = as_multiple(x).value_or(std::pair(x, 1.0));
    x = rest;
    scale *= factor;
  };
  strip();
  if (!swaps_axes) return x;
  x = retransposed(x, matrix_transposition(x.rank()));
  strip();
  return x;
}

std::optional<Scores> from_product(const Expr& x) {
  const Op& product = *x->producer();
  const Exprs operands = operands_of(x);
  if (operands[0].rank() < 3 || operands[0].rank() != operands[1].rank()) return std::nullopt;
  Scores scores;
  scores.query = unscaled(operands[0], product.flag("transpose_x"), scores.scale);
  scores.key = unscaled(operands[1], !product.flag("transpose_y"), scores.scale);
  return scores;
}

/// Whether adding `fill` to any score gives `fill`, so that it does not matter if it is added or put in its place.
bool swallows_scores(const Expr& fill) {
  constexpr double far_below_scores = -1e30;
  return fill->scalar().value_or(0) <= far_below_scores;
}

/// Whether a mask that makes `x` of `inner` repeats no query. The two may name a size differently. That it repeats no
/// key follows from there being as many values.
bool keeps_shape(const Expr& inner, const Expr& x) {
  const Shape queries = sublist(inner.shape(), 0, -1);
  return may_equal(inner.shape(), x.shape()) && broadcast(queries, sublist(x.shape(), 0, -1)) == queries;
}

std::optional<Scores> as_scores(const Expr& x, int steps);
/// The same, whoever else reads `x` itself.
std::optional<Scores> as_shared_scores(const Expr& x, int steps);

/// The scores of `inner`, if `x` differs from it only by a mask, which `remask` makes of the one so far.
std::optional<Scores> masked(const Expr& x, const Expr& inner, int steps,
                             const std::function<Expr(const Expr&)>& remask) {
  std::optional<Scores> scores = keeps_shape(inner, x) ? as_scores(inner, steps) : std::nullopt;
  if (scores) scores->mask = remask(scores->mask);
  return scores;
}

/// `side` says which of the two terms or choices holds the scores.
std::optional<Scores> from_masking(const Expr& x, int side, int steps) {
  const Exprs operands = operands_of(x);
  if (x.made_by(ops::add)) {
    return masked(x, operands[side], steps, [&](const Expr& mask) { return affine(operands[1 - side], {}, mask); });
  }
  if (x.made_by(ops::select) && swallows_scores(operands[2 - side])) {
    return masked(x, operands[1 + side], steps, [&](const Expr& mask) {
      Operands choices = operands;
      choices[1 + side] = mask ? Operand(mask) : 0;
      return ops::select.all(choices)[0];
    });
  }
  // The scores may take another shape just to meet the mask.
  if (!is_view(x->producer()) || !operands[0].made_by(ops::add) || !operands[0]->has_one_use()) return std::nullopt;
  const Exprs terms = operands_of(operands[0]);
  if (!is_view(terms[side]->producer()) || !terms[side]->has_one_use()) return std::nullopt;
  if (operands_of(terms[side])[0].shape() != x.shape()) return std::nullopt;
  return masked(x, operands_of(terms[side])[0], steps, [&](const Expr& mask) {
    return affine(reshaped(expanded(terms[1 - side], operands[0].shape()), x.shape()), {}, mask);
  });
}

/// Reads `x` back to the product of queries and keys, through at most `steps` ops that nothing else reads.
std::optional<Scores> as_scores(const Expr& x, int steps) {
  return x->has_one_use() ? as_shared_scores(x, steps) : std::nullopt;
}

std::optional<Scores> as_shared_scores(const Expr& x, int steps) {
  if (steps-- == 0 || !x->producer()) return std::nullopt;
  if (x.made_by(ops::matmul)) return from_product(x);
  if (x.made_by(ops::transpose) && ops::permutation(*x->producer()) == matrix_transposition(x.rank())) {
    const std::optional<Scores> turned = as_scores(operands_of(x)[0], steps);
    return turned && !turned->mask ? std::optional(Scores{turned->key, turned->query, turned->scale}) : std::nullopt;
  }
  if (const auto multiple = as_multiple(x)) {
    std::optional<Scores> scores = as_scores(multiple->first, steps);
    if (scores) scores->scale *= multiple->second;
    if (scores && scores->mask) scores->mask = scores->mask * multiple->second;
    return scores;
  }
  const std::optional<Scores> scores = from_masking(x, 0, steps);
  return scores ? scores : from_masking(x, 1, steps);
}

/// Whether `any` is true for the rows that have a score above minus infinity, and only it and the softmax read them.
bool is_test_for_blind_rows(Match& match) {
  const Op& any = match.op("any");
  return match["low"]->scalar() == -HUGE_VAL && match["zeros"]->constant()->uniform_value() == 0 &&
         any.flag("keep_dims") && any.axes() == Ints{any.rank() - 1} && match["scores"]->users().size() == 2 &&
         broadcast(match["zeros"].shape(), match["scores"].shape()) == match["scores"].shape();
}

Expr as_attention(Match& match) {
  constexpr int most_steps = 6;
  const Op& softmax = match.op("weights");
  if (match->flag("transpose_x") || softmax.axis() != softmax.rank() - 1) return {};
  const Expr is_seen = match["is_seen"];
  constexpr double hidden = -1e9;  // so that its weight is 0 beside any score
  if (is_seen && (is_seen.rank() == 0 || match["fill"]->scalar().value_or(0) > hidden)) return {};
  if (is_seen && !keeps_shape(match["scores"], match["weights"])) return {};
  if (match["any"] && !is_test_for_blind_rows(match)) return {};
  const std::optional<Scores> scores = (match["any"] ? as_shared_scores : as_scores)(match["scores"], most_steps);
  if (!scores || match["value"].rank() != scores->query.rank()) return {};
  const auto& [query, key, scale, mask] = *scores;
  const Expr value =
      match->flag("transpose_y") ? retransposed(match["value"], matrix_transposition(key.rank())) : match["value"];
  if (key.dim(-2) != softmax.type().dim(-1) && key.dim(-2) != value.dim(-2)) return {};
  const Dim& size = query.dim(-1);
  const bool is_usual = size.is_constant() && is_about(scale * std::sqrt(size.value()), 1);
  if (is_seen) {
    const formulas::Attention attention{query, key, value, is_usual ? 0 : scale};
    return mask ? Expr() : formulas::attended_under(attention, is_seen, formulas::WhenBlind::Zeros);
  }
  const Expr attended = ops::scaled_dot_product_attention({query, key, value, mask}, {{"scale", is_usual ? 0 : scale}});
  return mask && match["guard"] ? formulas::zero_where_blind(attended, mask) : attended;
}

}  // namespace

/// softmax(query * transpose(key) * scale + mask) * value  =>  scaled_dot_product_attention(query, key, value, mask)
///
/// PyTorch turns NaN weights into zeros. With finite scores those are the rows that the mask covers whole, so the mask
/// decides where the result is zero. Its decomposed programs test the scores for the same end. Keras 3 turns the
/// weights of all masked keys into zeros.
Pass fuse_attention() {
  return rewrite(
      "fuse_attention", "Recognises scaled dot-product attention, with its scale and masks.",
      {{"matmul(weights: softmax(scores) | select(guard: is_nan(weights: softmax(scores)), 0, weights), value)",
        as_attention},
       {"matmul(select(guard: logical_not(any: reduce_max(logical_not(equal(scores, $low)))), $zeros, "
        "weights: softmax(scores)), value)",
        as_attention},
       {"matmul(select(is_seen, weights: softmax(select(is_seen, scores, $fill)), 0), value)", as_attention}});
}

}  // namespace graphmill::passes
