#include "passes/precision/masks.h"

#include "ops/activation.h"
#include "ops/algebra.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/reduction.h"
#include "ops/shaping.h"
#include "passes/common/graph.h"
#include "passes/precision/magnitudes.h"
#include "passes/precision/op_kinds.h"

namespace graphmill::precision {
namespace {

constexpr double finite_fill = -30'000;  // a softmax can subtract a score from it without overflow
constexpr int most_steps = 8;

/// The one number that fills a constant, which may have been spread out, or else NaN.
double number_in(const Value& value) {
  const Op* op = value.producer();
  const bool is_spread = op && (passes::is_view(op) || is_any_of(*op, {ops::tile, ops::broadcast_to}));
  if (is_spread) return number_in(*op->operand(0));
  return value.constant() ? value.constant()->uniform_value().value_or(NAN) : NAN;
}

/// Whether adding it to a score leaves nothing of the score.
bool swallows(const Value& fill) { return number_in(fill) <= infinite_mask; }

/// The lowest constant that `mask` is made of, or 0.
double fill_of(const Value& mask, int steps = most_steps) {
  if (mask.constant()) return std::min(mask.constant()->statistics().min, 0.0);
  const Op* op = mask.producer();
  if (!op || steps == 0 || !(op->def().moves_data || is_any_of(*op, {ops::cast, ops::add, ops::mul}))) return 0;
  double fill = 0;
  for (const Value* operand : float_operands(*op)) {
    const bool is_table = is_stored(*operand) && op->is(ops::gather);
    if (!is_table) fill = std::min(fill, fill_of(*operand, steps - 1));
  }
  return fill;
}

/// The op that a value comes from, past those that only give it another shape. Null for an input.
const Op* origin_of(const Value& value) {
  const Op* op = value.producer();
  while (op && passes::is_view(op)) op = op->operand(0)->producer();
  return op;
}

/// Whether it is an integer as a float, or 1 less that.
bool is_whole(const Value& value) {
  const Op* op = origin_of(value);
  if (op && op->is(ops::sub) && op->operand(0)->scalar() == 1) op = origin_of(*op->operand(1));
  return op && op->is(ops::cast) && !is_float(op->dtype());
}

/// Whether the model looks for the NaN that a row of minus infinity gives.
bool is_tested_for_nan(const Value& weights) {
  return std::ranges::any_of(weights.users(), [](const Op* user) {
    return is_any_of(*user, {ops::is_nan, ops::equal, ops::not_equal}) ||
           (user->is(ops::cast) && is_tested_for_nan(user->result()));
  });
}

class Masks {
 public:
  explicit Masks(Fills& fills) : fills_(&fills) {}

  Exprs rewrite(Rewriter& softmax) {
    if (is_tested_for_nan(softmax->result())) return {};
    axis_ = softmax->axis() - softmax->rank();
    block_ = softmax->parent();
    const Expr scores = with_finite_masks(softmax["x"], most_steps);
    return scores && scores.shape() == softmax->shape() ? softmax.rebuild({{"x", scores}}) : Exprs();
  }

 private:
  /// Empty if `scores` has no mask that needs it.
  Expr with_finite_masks(const Expr& scores, int steps) {
    const Op* op = scores->producer();
    if (!op || steps == 0 || !scores->has_one_use() || !is_float(scores.dtype()) || fills_->contains(scores.get()))
      return {};
    const Exprs operands = scores.builder().use(op->operands());
    if (op->is(ops::cast)) {
      const Expr inner = with_finite_masks(operands[0], steps - 1);
      return inner ? cast_to(inner, scores.dtype()) : inner;
    }
    const auto rest = [&](const Expr& x) {
      const Expr inner = with_finite_masks(x, steps - 1);
      return inner ? inner : x;
    };
    for (const int side : {0, 1}) {
      if (op->is(ops::select) && number_in(*operands[2 - side]) <= mildest_mask &&
          operands[1 + side].shape() == scores.shape())
        return hidden(operands[0], side, rest(operands[1 + side]));
      // A mask's length may have a name of its own, as `total` has beside `past + sequence`.
      if (op->is(ops::add) && may_equal(operands[side].shape(), scores.shape()) &&
          is_mask(operands[1 - side], operands[side]))
        return with_mask(rest(operands[side]), operands[1 - side]);
    }
    return {};
  }

  /// An input that is added to a product may hold anything, such as the lowest float32. Scores that are themselves an
  /// input lose nothing by staying in float32 up to the softmax.
  static bool is_mask(const Expr& term, const Expr& scores) {
    if (term.dtype() == DType::Float16) return std::isinf(fill_of(*term)) && term.shape() != scores.shape();
    if (!origin_of(*scores)) return std::isinf(fill_of(*term));
    const bool is_input = !term->constant() && !origin_of(*term);
    return is_input ? scores.made_by(ops::matmul) != nullptr
                    : fill_of(*term) <= mildest_mask && fill_of(*term) <= fill_of(*scores);
  }

  /// A choice between the scores, which are the choice number `side`, and the fill.
  Expr hidden(const Expr& condition, int side, const Expr& scores) {
    const Expr fill = marked(scores.builder().scalar(finite_fill, scores.dtype()));
    return marked(side == 0 ? ops::select(condition, scores, fill) : ops::select(condition, fill, scores));
  }

  /// scores + mask. Where the mask is a choice, so is the result, and a row that is hidden whole stays uniform.
  Expr with_mask(const Expr& scores, const Expr& mask) {
    const Op* op = mask->producer();
    const Exprs parts = op ? mask.builder().use(op->operands()) : Exprs();
    for (const int side : {0, 1}) {
      if (mask.made_by(ops::select) && swallows(*parts[2 - side]) && fill_of(*parts[1 + side]) > mildest_mask) {
        const Expr& bias = parts[1 + side];
        return hidden(parts[0], side, number_in(*bias) == 0 ? scores : scores + bias);
      }
      if (mask.made_by(ops::mul) && swallows(*parts[1 - side]) && is_whole(*parts[side]))
        return hidden(once(mask, [&] { return Exprs(parts[side] > 0); })[0], 1, scores);
    }
    const Exprs terms = once(mask, [&] { return relative(mask); });
    return (terms.size() > 1 ? scores * terms[1] : scores) + terms[0];
  }

  /// The mask less the highest value of each row, which a softmax ignores. After it, unless the fill is mild, a factor
  /// for the scores: 0 in the rows where even that value swallows them.
  Exprs relative(const Expr& mask) {
    const bool spans_rows = mask.rank() >= -axis_;
    const Expr highest = spans_rows ? reduced(ops::reduce_max, mask, {axis_}) : mask;
    const Expr offset = ops::maximum(highest, lowest(mask.dtype()));
    Exprs terms = marked(ops::maximum(mask - offset, finite_fill));
    const double fill = fill_of(*mask);
    if (mask.dtype() != DType::Float16 && (fill == 0 || fill <= infinite_mask))
      terms.push_back(cast_to(highest > infinite_mask, mask.dtype()));
    return terms;
  }

  /// The layers of a model share a mask, and so share what is made of it.
  Exprs once(const Expr& mask, const std::function<Exprs()>& make) {
    Values& known = made_[{mask.get(), block_, axis_}];
    const auto is_erased = [](const Value* value) { return value->producer() && !value->producer()->parent(); };
    if (known.empty() || std::ranges::any_of(known, is_erased)) known = make().values();
    return mask.builder().use(known);
  }

  Expr marked(const Expr& fill) {
    fills_->insert(fill.get());
    return fill;
  }

  Fills* fills_;
  int64_t axis_ = -1;  // of the softmax, from the end
  const Block* block_ = nullptr;
  std::map<std::tuple<const Value*, const Block*, int64_t>, Values> made_;
};

}  // namespace

Fills make_masks_finite(Program& program, const Context& context) {
  Fills fills;
  Masks masks(fills);
  std::vector<Op*> softmaxes;
  program.body().walk([&](Op& op) {
    if (op.is(ops::softmax)) softmaxes.push_back(&op);
  });
  for (Op* softmax : softmaxes) {
    Rewriter rewriter(program, *softmax);
    attempt_legally(rewriter, context, [&] { return masks.rewrite(rewriter); });
  }
  return fills;
}

}  // namespace graphmill::precision
