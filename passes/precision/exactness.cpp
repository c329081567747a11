#include "passes/precision/exactness.h"

#include "ops/arithmetic.h"
#include "ops/control.h"
#include "ops/math.h"
#include "ops/quantisation.h"
#include "ops/reduction.h"
#include "ops/sampling.h"
#include "ops/selection.h"
#include "ops/shaping.h"
#include "passes/precision/op_kinds.h"
#include "support/hash_map.h"

namespace graphmill::precision {
namespace {

Values block_outputs(const Op& op) {
  Values outputs;
  for (const auto& block : op.blocks()) outputs = joined(outputs, block->outputs());
  return outputs;
}

bool makes_integers(const Op& op) {
  return op.is(ops::cast) && op.result().type().is_tensor() && is_integer(op.result().dtype());
}

/// Whether it rounds an activation of a quantised network, in which a step either way is only noise.
bool quantises_activation(const Op& op, const Learned& learned) {
  if (!op.is(ops::quantize) || !op.is_constant("scale") || !is_integer(op.result().dtype()) ||
      bit_width(op.result().dtype()) > 8 || op.result().is_block_output())
    return false;
  const auto is_used_by_layer = [](const Op* user) { return is_layer(*user); };
  return std::ranges::all_of(op.result().users(), [&](const Op* user) {
    return user->is(ops::dequantize) &&
           (learned.contains(op.operand(0)) || std::ranges::any_of(user->result().users(), is_used_by_layer));
  });
}

/// Whether a value close to 0 would soon be magnified: by a division, a root or a logarithm.
bool is_magnified(const Value& value, int steps) {
  return steps > 0 && std::ranges::any_of(value.users(), [&](const Op* user) {
           if (is_any_of(*user, {ops::log, ops::inverse, ops::sqrt, ops::rsqrt, ops::pow})) return true;
           if (user->is(ops::real_div) && user->operand(1) == &value) return true;
           const bool passes_on = user->def().moves_data || is_any_of(*user, {ops::add, ops::mul, ops::real_div});
           return passes_on && is_magnified(user->result(), steps - 1);
         });
}

class Exactness {
 public:
  Exactness(const Facts& facts, Reasons& kept)
      : ranges_(&facts.ranges), learned_(&facts.learned), measured_(&facts.measured), kept_(&kept) {}

  void visit(const Op& op) {
    if (is_any_of(op, {ops::while_loop, ops::for_loop})) keep_sources(block_outputs(op), "carried round a loop");
    if (op.def().execute || op.def().is_opaque() || op.def().has_effects || float_operands(op).empty()) return;
    if (const std::string_view reason = need_of(op); !reason.empty()) {
      kept_->try_emplace(&op, reason);
      keep_sources(float_operands(op), reason);
    }
    // The sums of a quantised layer are far past float16's range.
    if (const Op* layer = makes_integers(op) ? op.operand(0)->producer() : nullptr; layer && is_layer(*layer))
      kept_->try_emplace(layer, "sums integers");
    for (std::size_t i = 0; i < op.operand_count(); ++i) {
      if (op.operand(i) && !sets_precision(op, i)) keep_sources({op.operand(i)}, "leads to coordinates");
    }
  }

 private:
  /// Why the op needs its operands exact, if it does.
  std::string_view need_of(const Op& op) const {
    if (quantises_activation(op, *learned_)) return {};
    if (makes_integers(op) || is_any_of(op, {ops::floor, ops::ceil, ops::round, ops::floor_div, ops::trunc_div,
                                             ops::mod, ops::trunc_mod, ops::quantize, ops::range_1d, ops::bitcast})) {
      return "leads to a rounding or an index";
    }
    if (is_any_of(op, {ops::roi_align, ops::non_maximum_suppression})) return "leads to coordinates";
    if (op.is(ops::log) && !is_benign_logarithm(op)) return "leads to a logarithm";
    if (op.is(ops::mul) && (scales_integers(op, 0) || scales_integers(op, 1))) return "scales integers";
    if (divides_by_tiny_values(op)) return "leads to a division by tiny values";
    if (std::ranges::any_of(float_operands(op), [&](const Value* value) { return learned_->contains(value); }))
      return {};
    if (is_any_of(op, {ops::sin, ops::cos, ops::tan})) return "leads to a phase";
    const bool compares = std::ranges::any_of(
        op.results(), [](const Value* result) { return result->type().is_tensor() && !is_float(result->dtype()); });
    return compares && !op.is(ops::shape) ? "leads to a comparison" : "";
  }

  /// From 1 up, a logarithm is off by no more than its argument's rounding: so it is in softplus and log_softmax.
  bool is_benign_logarithm(const Op& log) const {
    constexpr int most_steps = 4;
    const Op* sum = log.operand(0)->producer();
    const Op* terms = sum && sum->is(ops::reduce_sum) ? sum->operand(0)->producer() : nullptr;
    const Range range = ranges_->of(*log.operand(0));
    const bool is_in_range = (terms && is_shifted_exponential(*terms)) || range.is_within({1, 2});
    return is_in_range && !is_magnified(log.result(), most_steps);
  }

  /// Whether that operand holds the integers of a quantised layer, and the other is a scale that was computed.
  bool scales_integers(const Op& product, std::size_t operand) const {
    const Op* source = product.operand(operand)->producer();
    if (source && source->is(ops::sub)) source = source->operand(0)->producer();
    return source && source->is(ops::cast) && source->type().is_tensor() && is_integer(source->dtype()) &&
           learned_->contains(source->operand(0)) && ranges_->of(*source->operand(0)).magnitude() > 1 &&
           !is_stored(*product.operand(1 - operand));
  }

  bool divides_by_tiny_values(const Op& op) const {
    if (!is_any_of(op, {ops::real_div, ops::inverse, ops::rsqrt})) return false;
    const Value* divisor = op.operands().back();
    if (divisor->producer() && divisor->producer()->is(ops::sqrt)) divisor = divisor->producer()->operand(0);
    const auto found = measured_->find(divisor);
    return found != measured_->end() && is_tiny(found->second.smallest);
  }

  /// Goes back as far as the layers. After a layer, it also stops where two computed values meet, or it would follow a
  /// residual connection through the whole model.
  void keep_sources(Values pending, std::string_view reason) {
    while (!pending.empty()) {
      const Value* value = pending.back();
      pending.pop_back();
      const Op* producer = value->producer();
      if (!producer || value->type().is_unknown() || !is_float(value->dtype()) || is_stored(*value)) continue;
      if (is_layer(*producer) || !visited_.insert(producer).second) continue;
      kept_->try_emplace(producer, reason);
      Values sources = joined(float_operands(*producer), block_outputs(*producer));
      std::erase_if(sources, [](const Value* source) { return is_stored(*source); });
      if (sources.size() == 1 || !learned_->contains(value))
        pending.insert(pending.end(), sources.begin(), sources.end());
    }
  }

  const Ranges* ranges_;
  const Learned* learned_;
  const Measurements* measured_;
  Reasons* kept_;
  HashSet<const Op*> visited_;
};

void find_learned(const Block& block, Learned& learned) {
  const auto any_is_learned = [&](const Values& values) {
    return std::ranges::any_of(values, [&](const Value* value) { return learned.contains(value); });
  };
  for (const Op& op : block) {
    for (const auto& inner : op.blocks()) find_learned(*inner, learned);
    if (op.is(ops::shape) || !(is_layer(op) || any_is_learned(op.operands()) || any_is_learned(block_outputs(op))))
      continue;
    for (const Value* result : op.results()) learned.insert(result);
  }
}

}  // namespace

Learned learned_values(const Program& program) {
  Learned learned;
  find_learned(program.body(), learned);
  return learned;
}

void keep_exact_arithmetic(const Program& program, const Facts& facts, Reasons& kept) {
  Exactness exactness(facts, kept);
  program.body().walk([&](const Op& op) { exactness.visit(op); });
}

void keep_quantised_pairs(const Program& program, Reasons& kept) {
  program.body().walk([&](const Op& op) {
    if (!op.is(ops::quantize)) return;
    std::vector<const Op*> halves{&op};
    for (const Op* user : op.result().users()) {
      if (user->is(ops::dequantize)) halves.push_back(user);
    }
    if (std::ranges::none_of(halves, [&](const Op* half) { return kept.contains(half); })) return;
    for (const Op* half : halves) kept.try_emplace(half, "shares a scale");
  });
}

}  // namespace graphmill::precision
