#include "passes/precision/hazards.h"

#include <ranges>

#include "ops/activation.h"
#include "ops/arithmetic.h"
#include "ops/control.h"
#include "ops/indexing.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/logic.h"
#include "ops/math.h"
#include "ops/normalisation.h"
#include "ops/quantisation.h"
#include "ops/reduction.h"
#include "ops/shaping.h"
#include "ops/window.h"
#include "passes/precision/op_kinds.h"
#include "rewrite/ranges.h"
#include "support/hash_map.h"
#include "tensor/deferred.h"

namespace graphmill::precision {
namespace {

/// How far a hazard spreads, if nothing brings the values back before.
enum class Reach : std::uint8_t { Nowhere, ToLearnedValues, ToNextLayer, ThroughLayers };

struct Hazard {
  Reach reach = Reach::Nowhere;
  std::string_view reason;
};

constexpr Hazard integers{Reach::ToLearnedValues, "integers that may pass 2048"};
constexpr Hazard integer_sums{Reach::ToNextLayer, "sums integers"};
constexpr Hazard epsilon{Reach::ToNextLayer, "a tiny constant"};
constexpr Hazard long_sum{Reach::ToNextLayer, "a long sum"};
constexpr Hazard powers{Reach::ThroughLayers, "squares or powers"};
constexpr Hazard exponentials{Reach::ThroughLayers, "exponentials"};

/// Other data will give somewhat other values than the calibration's.
constexpr double headroom = 4;

/// The size that we expect of an integer or a long sum, so that dividing it down does not look like making it tiny.
constexpr double typical_count = 256;

bool is_unusual(double size) { return size > largest_exact_half || is_tiny(size); }

/// What we expect of a value. It is no bound: nothing bounds the values of most models.
struct Estimate {
  bool is_risky() const { return hazard.reach != Reach::Nowhere || is_unusual(size); }

  void include(const Estimate& other) {
    size = std::max(size, other.size);
    if (other.hazard.reach > hazard.reach) hazard = other.hazard;
    is_masked |= other.is_masked;
    has_fill |= other.has_fill;
    is_reciprocal |= other.is_reciprocal;
  }

  double size = 1;  // that of inputs and of the results of layers, times the constants that have scaled it since
  Hazard hazard;
  bool is_masked = false;      // its size is that of a constant that stands for minus infinity
  bool has_fill = false;       // it holds a finite fill, which is no part of its size
  bool is_reciprocal = false;  // of a risky value, so multiplying by it normalises
};

/// Whether its results are of ordinary size, whatever it is given.
bool normalises(const Op& op) {
  return is_any_of(op, {ops::softmax, ops::sigmoid, ops::sigmoid_hard, ops::softsign, ops::tanh, ops::erf, ops::sin,
                        ops::cos, ops::atan, ops::sign, ops::log, ops::reduce_log_sum, ops::batch_norm, ops::layer_norm,
                        ops::instance_norm, ops::group_norm, ops::channel_norm, ops::rms_norm});
}

std::optional<double> exponent_of(const Op& op) {
  if (op.is(ops::pow)) return op.operand("y")->scalar();
  if (op.is(ops::square) || (is_any_of(op, {ops::mul, ops::matmul}) && op.operand(0) == op.operand(1))) return 2;
  if (op.is(ops::inverse) || (op.is(ops::real_div) && is_stored(*op.operand(0)))) return -1;
  if (is_any_of(op, {ops::sqrt, ops::rsqrt})) return op.is(ops::sqrt) ? 0.5 : -0.5;
  return std::nullopt;
}

/// The operands whose size says something about the op. A clip's bounds matter only if they are in the way.
Values significant_operands(const Op& op) {
  Values operands = float_operands(op);
  if (!op.is(ops::clip)) return operands;
  std::erase_if(operands, [&](const Value* bound) {
    const double value = bound->scalar().value_or(0);
    return bound != op.operand("x") && (bound == op.operand("alpha") ? value <= -1 : value >= 1);
  });
  return operands;
}

/// Only in a row that is masked from end to end do the digits that a mask swallows still matter.
bool may_hide_a_row(const Value& mask) {
  if (!mask.constant() || mask.rank() == 0) return true;
  const std::vector<float> values = mask.constant()->load().values<float>();
  const int64_t length = mask.constant()->shape().back();
  for (auto row = values.begin(); row != values.end(); row += length) {
    if (*std::max_element(row, row + length) < -largest_exact_half) return true;
  }
  return false;
}

/// By how much a layer can magnify its input: the largest sum of the magnitudes of the weights of one output.
double gain_of(const Op& layer) {
  const Constant* weight =
      is_any_of(layer, {ops::conv, ops::linear, ops::matmul}) ? layer.operand(1)->constant() : nullptr;
  if (!weight || weight->size() == 0) return 1;
  const bool is_last = layer.is(ops::matmul) && !layer.flag("transpose_y");
  std::vector<double> sums(is_last ? weight->shape().back() : weight->shape().front());
  const int64_t outputs = std::ssize(sums);
  const std::vector<float> values = weight->load().values<float>();
  for (int64_t i = 0; i < weight->size(); ++i)
    sums[is_last ? i % outputs : i / (weight->size() / outputs)] += std::abs(values[i]);
  return std::ranges::max(sums);
}

class Estimator {
 public:
  Estimator(const Program& program, const Facts& facts, const Fills& fills, bool scans_weights, Reasons& kept)
      : ranges_(&facts.ranges),
        learned_(&facts.learned),
        measured_(&facts.measured),
        fills_(&fills),
        scans_weights_(scans_weights),
        kept_(&kept) {
    for (const Value* input : program.inputs()) {
      const auto promised = program.input_ranges.find(input->name);
      if (promised == program.input_ranges.end()) continue;
      const double size = Range{promised->second.min, promised->second.max}.magnitude();
      if (std::isfinite(size) && is_unusual(size)) set(*input, {.size = size});
    }
  }

  void visit(const Block& block) {
    for (const Op& op : block) op.blocks().empty() ? visit_plain(op) : visit_control(op);
  }

  bool has_loops = false;

 private:
  void visit_control(const Op& op) {
    const std::size_t skipped = op.is(ops::for_loop) ? 1 : 0;  // its block's iteration number and condition
    const Values variables = op.is(ops::cond) ? Values() : op.variadic_operands();
    has_loops |= !variables.empty();
    const Values last_outputs = op.blocks().back()->outputs();
    const Values first_outputs = op.is(ops::cond) ? op.block(0).outputs() : variables;
    const auto outcome = [&](std::size_t i) {
      Estimate estimate = of(*last_outputs[skipped + i]);
      if (i < first_outputs.size()) estimate.include(of(*first_outputs[i]));
      return estimate;
    };
    for (const auto& block : op.blocks()) {
      const Values inputs = block->inputs();
      for (std::size_t i = 0; i < variables.size(); ++i) set(*inputs[skipped + i], outcome(i));
      visit(*block);
    }
    for (std::size_t i = 0; i < op.result_count(); ++i) set(op.result(i), outcome(i));
  }

  void visit_plain(const Op& op) {
    if (op.result_count() == 0 || is_stored(op.result())) return;
    const Values operands = significant_operands(op);
    for (const Value* operand : operands) {
      keep(op, is_stored(*operand) ? misfit(op, *operand) : reason_for(of(*operand)));
    }
    for (const Value* result : op.results()) {
      if (result->type().is_unknown() || !is_float(result->dtype())) continue;
      set(*result, bounded(*result, inherited(op, operands), arising(op, operands)));
      keep(op, reason_for(of(*result)));
    }
  }

  void keep(const Op& op, std::string_view reason) {
    if (!reason.empty()) kept_->try_emplace(&op, reason);
  }

  static std::string_view reason_for(const Estimate& estimate) {
    if (!is_unusual(estimate.size)) return estimate.hazard.reason;
    return estimate.is_masked ? "a mask" : is_tiny(estimate.size) ? "tiny values" : "large values";
  }

  /// Why a stored operand cannot be float16, if it cannot.
  std::string_view misfit(const Op& op, const Value& stored) {
    const Magnitudes& magnitudes = magnitudes_of(stored);
    if (magnitudes.largest > largest_half) return magnitudes.lowest < -largest_half ? "a mask" : "a large constant";
    const bool masks = op.is(ops::scaled_dot_product_attention) && &stored == op.operand("attn_mask");
    if (masks && magnitudes.lowest < -largest_exact_half && may_hide_a_row(stored)) return "a mask";
    const bool is_scale = is_any_of(op, {ops::quantize, ops::dequantize}) && &stored == op.operand("scale");
    if (is_scale && is_tiny(magnitudes.smallest)) return epsilon.reason;
    const bool is_lost = is_tiny(op.is(ops::real_div) ? magnitudes.smallest : magnitudes.largest);
    // A tiny bias is noise, but a tiny factor or scale is not.
    const bool matters = op.is(ops::mul) || op.is(ops::real_div) || stored.producer() || is_epsilon(stored) ||
                         (stored.rank() > 1 && !op.is(ops::add));
    return is_lost && matters ? epsilon.reason : "";
  }

  bool is_epsilon(const Value& value) {
    if (!value.constant()) return false;
    const Magnitudes& magnitudes = magnitudes_of(value);
    return is_tiny(magnitudes.largest) && magnitudes.smallest == magnitudes.largest;
  }

  /// What a result takes over from the operands.
  Estimate inherited(const Op& op, const Values& operands) {
    if (operands.empty() || normalises(op)) return {};
    if (op.is(ops::scaled_dot_product_attention)) return of(*op.operand("value"));
    if (op.is(ops::dequantize)) return {.size = of(*op.operand("scale")).size * typical_count};
    Estimate result{.size = 0};
    for (const Value* operand : operands) result.include(of(*operand));
    if (is_layer(op)) {
      result = after_layer(operands, result.hazard);
      result.size = std::max(result.size, overflow_of(op));
      return result;
    }
    if (is_any_of(op, {ops::exp, ops::sinh, ops::cosh})) return {.hazard = result.hazard};
    if (const std::optional<double> exponent = exponent_of(op)) {
      const Estimate base = of(*operands[op.is(ops::real_div) ? 1 : 0]);
      result.size = base.size > 0 ? std::pow(base.size, *exponent) : 0;
      if (op.is(ops::real_div)) result.size *= of(*operands[0]).size;
      if (*exponent < 1) result.hazard.reach = std::min(result.hazard.reach, Reach::ToNextLayer);
      result.is_reciprocal = base.is_risky() && base.is_reciprocal != (*exponent < 0);
    } else if (is_any_of(op, {ops::mul, ops::real_div})) {
      return after_scaling(op, result);
    }
    return result;
  }

  Estimate after_scaling(const Op& op, Estimate result) {
    const Value& x = *op.operand(0);
    const Value& y = *op.operand(1);
    const bool are_computed = !is_stored(x) && !is_stored(y);
    if (are_computed && (op.is(ops::mul) ? result.is_reciprocal : of(y).is_risky())) return {};
    // A scale that is computed for the sums of a quantised layer gives back the numbers that they stand for.
    const auto holds_sums = [&](const Value& value) { return of(value).hazard.reason == integer_sums.reason; };
    if (are_computed && op.is(ops::mul) && holds_sums(x) != holds_sums(y)) return {};
    // Integers that multiply the result of a layer are zeros and ones.
    if (learned_->contains(&x) && of(y).hazard.reach == Reach::ToLearnedValues) return of(x);
    if (learned_->contains(&y) && of(x).hazard.reach == Reach::ToLearnedValues) return of(y);
    const double factor = op.is(ops::mul) ? of(y).size : is_stored(y) ? 1 / magnitudes_of(y).smallest : 1;
    result.size = of(x).size * factor;
    return result;
  }

  /// How large a first layer's result can be, if the range of its input is known and takes that past float16. Else 0.
  double overflow_of(const Op& layer) const {
    constexpr double ordinary = 16;
    const double bound = ranges_->of(*layer.operand(0)).magnitude();
    if (learned_->contains(layer.operand(0)) || bound <= ordinary || bound > largest_half) return 0;
    const double size = bound * gain_of(layer);
    return size > largest_half ? size : 0;
  }

  /// Trained weights keep ordinary values ordinary, so only what is unusual carries over.
  Estimate after_layer(const Values& operands, const Hazard& hazard) {
    Estimate result{.hazard = hazard.reach == Reach::ThroughLayers ? hazard : Hazard()};
    double bias = 0;
    for (const Value* operand : operands) {
      const Estimate estimate = of(*operand);
      if (is_stored(*operand) && operand->rank() < 2) {
        bias = estimate.size;
      } else if (is_unusual(estimate.size) &&
                 !(estimate.is_masked && estimate.size >= -infinite_mask && !is_stored(*operand))) {
        result.size *= estimate.size;
      }
    }
    result.size = std::max(result.size, bias);
    return result;
  }

  /// The hazard that an op itself makes.
  Hazard arising(const Op& op, const Values& operands) {
    if (op.is(ops::cast) && op.type().is_tensor() && !is_float(op.dtype()))
      return learned_->contains(op.operand(0)) ? integer_sums : integers;
    const bool shifts = is_any_of(op, {ops::add, ops::sub, ops::maximum, ops::clip}) || never_rounds(op);
    if (shifts && std::ranges::any_of(operands, [&](const Value* value) { return is_epsilon(*value); })) return epsilon;
    if (measured_->contains(&op.result())) return {};
    if (exponent_of(op).value_or(op.is(ops::pow) ? 2 : 1) > 1) return powers;
    if (is_any_of(op, {ops::reduce_sum_square, ops::reduce_prod, ops::cumprod})) return powers;
    if (op.is(ops::reduce_l2_norm)) return {Reach::ToNextLayer, powers.reason};
    if (is_any_of(op, {ops::exp, ops::sinh, ops::cosh})) return is_shifted_exponential(op) ? Hazard() : exponentials;
    const bool sums = is_any_of(op, {ops::reduce_sum, ops::reduce_l1_norm, ops::cumsum});
    return sums && most_terms(op) > largest_exact_half ? long_sum : Hazard();
  }

  double most_terms(const Op& sum) const {
    try {
      return ranges_->of(product(picked(sum.shape(), sum.is(ops::cumsum) ? Ints{sum.axis()} : sum.axes()))).max;
    } catch (const NotKnown&) {
      return HUGE_VAL;
    }
  }

  /// Joins the two, and drops what the value's range rules out.
  Estimate bounded(const Value& value, Estimate estimate, const Hazard& own) const {
    if (own.reach > estimate.hazard.reach) estimate.hazard = own;
    const double bound = ranges_->of(value).magnitude();
    const bool is_mixed = estimate.hazard.reach == Reach::ToLearnedValues && learned_->contains(&value);
    const bool needs_small_values = own.reason == epsilon.reason || estimate.hazard.reason == epsilon.reason;
    if (is_mixed || (bound <= largest_exact_half && !needs_small_values)) estimate.hazard = {};
    if (own.reason == integers.reason || own.reason == integer_sums.reason || own.reason == long_sum.reason)
      estimate.size = std::max(estimate.size, typical_count);
    estimate.size = std::min(estimate.size, bound);
    estimate.is_masked &= is_unusual(estimate.size);
    estimate.is_reciprocal &= estimate.is_risky();
    return estimate;
  }

  void set(const Value& value, const Estimate& estimate) {
    Estimate& stated = estimates_[&value] = estimate;
    if (fills_->contains(&value)) {
      // A choice is as risky as its scores. A mask that was cut off at the fill is not.
      if (!value.producer()->is(ops::select)) stated = {};
      stated.has_fill = true;
    }
    stated = with_measurement(value, stated);
  }

  /// A mask stays one even if the data never used it.
  Estimate with_measurement(const Value& value, Estimate estimate) const {
    const auto found = measured_->find(&value);
    if (found == measured_->end() || estimate.is_masked || estimate.has_fill) return estimate;
    const double largest = found->second.largest;
    estimate.size = largest * headroom > largest_half ? largest : is_tiny(largest / headroom) ? largest / headroom : 1;
    return estimate;
  }

  Estimate of(const Value& value) {
    if (value.type().is_unknown() || !is_float(value.dtype())) return {};
    if (is_stored(value) && fills_->contains(&value)) return {.has_fill = true};
    if (is_stored(value))
      return {.size = magnitudes_of(value).largest, .is_masked = magnitudes_of(value).lowest <= mildest_mask};
    const auto found = estimates_.find(&value);
    return found != estimates_.end() ? found->second : with_measurement(value, {});
  }

  const Magnitudes& magnitudes_of(const Value& stored) {
    const auto found = stored_.find(&stored);
    return found != stored_.end() ? found->second : stored_.emplace(&stored, measure(stored)).first->second;
  }

  Magnitudes measure(const Value& stored) const {
    constexpr int64_t largest_always_read = 1 << 12;
    constexpr int64_t glance = 64;
    if (const Op* compressed = stored.producer()) {
      const Magnitudes parts = measure(*float_operands(*compressed).back());  // a palette may be compressed too
      const double steps = compressed->is(ops::dequantize) ? std::min(highest(compressed->dtype()), 32767.0) : 1;
      return {is_tiny(parts.largest) ? parts.largest : parts.largest * steps, parts.smallest};
    }
    const Constant& constant = *stored.constant();
    const auto holds_weights = [](const Op* user) { return is_layer(*user) || user->is(ops::gather); };
    if (!scans_weights_ && constant.size() > largest_always_read &&
        std::ranges::all_of(stored.users(), holds_weights)) {
      const Constant as_stored =
          deferred::is_transposed_matrix(constant) ? deferred::transposed(constant, {1, 0}) : constant;
      if (!is_unusual(Magnitudes::of(as_stored.read(0, glance)).largest)) return {1, 1};
    }
    return Magnitudes::of(constant);
  }

  const Ranges* ranges_;
  const Learned* learned_;
  const Measurements* measured_;
  const Fills* fills_;
  bool scans_weights_;
  Reasons* kept_;
  HashMap<const Value*, Estimate> estimates_;
  Measurements stored_;
};

/// Whether its result grows in proportion to the operands that are computed.
bool is_linear(const Op& op) {
  if (op.def().moves_data || is_any_of(op, {ops::cast, ops::pad, ops::add, ops::sub, ops::neg})) return true;
  return is_any_of(op, {ops::mul, ops::real_div, ops::conv, ops::linear, ops::matmul}) &&
         std::ranges::count_if(float_operands(op), [](const Value* x) { return !is_stored(*x); }) == 1;
}

}  // namespace

void keep_spectra(const Program& program, const Facts& facts, Reasons& kept) {
  const Values inputs = program.inputs();
  HashSet<const Value*> proportional(inputs.begin(), inputs.end());
  std::vector<const Op*> linear_ops;
  program.body().walk([&](const Op& op) {
    const auto follows = [&](const Value* x) { return is_stored(*x) || proportional.contains(x); };
    const bool is_lookup = op.is(ops::gather) && is_stored(*op.operand(0));
    if (!is_linear(op) || is_lookup || !std::ranges::all_of(float_operands(op), follows)) return;
    linear_ops.push_back(&op);
    for (const Value* result : op.results()) proportional.insert(result);
  });
  HashSet<const Op*> squared;
  const auto squares = [&](const Op* user) {
    return squared.contains(user) || exponent_of(*user) == 2 || user->is(ops::shape) ||
           is_any_of(*user, {ops::reduce_sum_square, ops::reduce_l2_norm});
  };
  for (const Op* op : std::views::reverse(linear_ops)) {
    const bool is_only_squared = std::ranges::all_of(op->results(), [&](const Value* result) {
      return !result->is_block_output() && std::ranges::all_of(result->users(), squares);
    });
    if (!is_only_squared) continue;
    squared.insert(op);
    if (!facts.measured.contains(&op->result())) kept.try_emplace(op, "an input's spectrum");
  }
}

void keep_angles(const Program& program, Reasons& kept) {
  std::vector<const Op*> pending;
  program.body().walk([&](const Op& op) {
    const Op* ratio = op.is(ops::atan) ? op.operand(0)->producer() : nullptr;
    if (ratio && ratio->is(ops::real_div) && !is_linear(*ratio)) pending.push_back(ratio);
  });
  HashSet<const Op*> visited;
  while (!pending.empty()) {
    const Op* op = pending.back();
    pending.pop_back();
    kept.try_emplace(op, "leads to an angle");
    for (const Value* operand : float_operands(*op)) {
      const Op* source = is_stored(*operand) ? nullptr : operand->producer();
      if (source && is_linear(*source) && visited.insert(source).second) pending.push_back(source);
    }
  }
}

void keep_hazardous_ops(const Program& program, const Facts& facts, const Fills& fills, bool scans_weights,
                        Reasons& kept) {
  Estimator estimator(program, facts, fills, scans_weights, kept);
  estimator.visit(program.body());
  if (estimator.has_loops) estimator.visit(program.body());  // with what the first iterations hand on
}

}  // namespace graphmill::precision
