#include "rewrite/ranges.h"

#include "ops/arithmetic.h"
#include "ops/control.h"
#include "ops/logic.h"
#include "rewrite/range_rules.h"

namespace graphmill {
namespace {

Range of_type(const Value& value) { return value.type().is_unknown() ? Range() : Range::of(value.dtype()); }

Range common(const Range& a, const Range& b) { return {std::max(a.min, b.min), std::min(a.max, b.max)}; }

/// Whether a loop variable goes up by at least 1 on every iteration.
bool counts_up(const Block& body, std::size_t variable) {
  const Op* step = body.outputs()[variable]->producer();
  return step && step->is(ops::add) && step->operand(0) == body.inputs()[variable] && step->operand(1)->scalar() >= 1;
}

}  // namespace

Range Range::of(DType dtype) { return is_float(dtype) ? Range() : Range{lowest(dtype), highest(dtype)}; }

Ranges::Ranges(const Program& program, int64_t integer_bound) : integer_bound_(static_cast<double>(integer_bound)) {
  for (const Value* input : program.inputs()) {
    if (input->type().is_tensor() && is_integer(input->dtype()))
      set(*input, common(of_type(*input), {-integer_bound_, integer_bound_}));
  }
  visit(program.body(), RangeRules(), 0);
}

Range Ranges::of(const Value& value) const {
  constexpr int64_t most_floats_to_read = 1 << 12;
  constexpr int64_t most_narrow_integers_to_read = 1 << 16;  // beyond that they are a quantised weight
  if (const Constant* constant = value.constant()) {
    const bool is_narrow = bit_width(constant->dtype()) < 32;
    const int64_t most = is_float(constant->dtype()) ? most_floats_to_read
                         : is_narrow                 ? most_narrow_integers_to_read
                                                     : INT64_MAX;
    if (constant->size() <= most) return {constant->statistics().min, constant->statistics().max};
  }
  const auto found = ranges_.find(&value);
  return found == ranges_.end() ? of_type(value) : found->second;
}

Range Ranges::of(const Dim& size) const {
  if (size.is_unknown()) return {0, integer_bound_};
  const auto [min, max] = size.substitute([&](Symbol symbol) {
                                if (!symbol.is_bounded())
                                  symbol.max = std::max(symbol.min, static_cast<int64_t>(integer_bound_));
                                return Dim(std::move(symbol));
                              })
                              .bounds();
  return {min, max};
}

void Ranges::set(const Value& value, const Range& exact) {
  Range range = std::isnan(exact.min) || std::isnan(exact.max) ? Range() : exact;
  if (value.has_symbolic_elements() && std::ranges::none_of(value.elements(), &Dim::is_unknown)) {
    Range elements = Range::none();
    for (const Dim& element : value.elements()) elements = hull(elements, of(element));
    range = common(range, elements);
  }
  const bool fits = range.is_within(of_type(value));
  ranges_[&value] = fits ? range : of_type(value);
  if (fits) {
    wrapping_.erase(&value);
  } else {
    wrapping_.insert(&value);
  }
}

void Ranges::visit(const Block& block, const RangeRules& rules, int loop_depth) {
  for (const Op& op : block) {
    if (op.is(ops::while_loop)) {
      visit_loop(op, rules, loop_depth + 1);
      continue;
    }
    for (const auto& inner : op.blocks()) visit(*inner, rules, loop_depth);
    for (std::size_t i = 0; i < op.result_count(); ++i) {
      const auto branch = [&](std::size_t which) { return of(*op.block(which).outputs()[i]); };
      set(op.result(i), op.is(ops::cond) ? hull(branch(0), branch(1)) : rules.apply(op, i, *this));
    }
  }
}

/// From a condition `counter < limit`, alone or as the first of two.
double Ranges::most_iterations(const Op& loop) const {
  const Op* test = loop.block(0).outputs()[0]->producer();
  if (test && test->is(ops::logical_and)) test = test->operand(0)->producer();
  if (!test || !test->is(ops::less)) return integer_bound_;
  const Values variables = loop.block(0).inputs();
  const std::size_t counter = std::ranges::find(variables, test->operand(0)) - variables.begin();
  if (counter == variables.size() || contains(variables, test->operand(1)) || !counts_up(loop.block(1), counter))
    return integer_bound_;
  const double iterations = of(*test->operand(1)).max - of(*loop.operand(counter)).min;
  return iterations < largest_dim ? std::max(iterations, 0.0) : integer_bound_;  // an open-ended loop has a huge limit
}

/// Runs the body on ever wider ranges. A variable that has not settled after two rounds is given what it gains in one
/// iteration, times the iterations. If its gain keeps rising too, it may be anything.
void Ranges::visit_loop(const Op& loop, const RangeRules& rules, int loop_depth) {
  constexpr int plain_rounds = 2;
  constexpr int rounds_of_gains = 6;
  constexpr int last_round = 8;
  constexpr int deepest_loop = 4;  // the rounds of nested loops multiply

  std::vector<Range> state = map(loop.operands(), [&](const Value* start) { return of(*start); });
  std::vector<Range> gains(state.size(), {0, 0});
  const auto enter = [&](const Block& block) {
    const Values inputs = block.inputs();
    for (std::size_t i = 0; i < state.size(); ++i) ranges_[inputs[i]] = state[i];
    visit(block, rules, loop_depth);
  };
  const double iterations = most_iterations(loop);
  const Values next = loop.block(1).outputs();
  bool is_settled = false;
  for (int round = loop_depth > deepest_loop ? last_round : 0; !is_settled; ++round) {
    if (round == last_round) state = map(next, [](const Value* value) { return of_type(*value); });
    enter(loop.block(1));
    is_settled = true;
    for (std::size_t i = 0; i < state.size(); ++i) {
      const Range reached = hull(state[i], of(*next[i]));
      if (reached.is_within({state[i].min + gains[i].min, state[i].max + gains[i].max})) continue;
      is_settled = false;
      if (round < plain_rounds) {
        state[i] = reached;
        continue;
      }
      const auto gain = [](double now, double before) { return now == before ? 0 : now - before; };
      gains[i] = hull(gains[i], {gain(reached.min, state[i].min), gain(reached.max, state[i].max)});
      const Range wider =
          hull(reached, {state[i].min + iterations * gains[i].min, state[i].max + iterations * gains[i].max});
      state[i] = round < rounds_of_gains && wider.is_within(of_type(*next[i])) ? wider : of_type(*next[i]);
    }
  }
  enter(loop.block(0));
  for (std::size_t i = 0; i < state.size(); ++i) ranges_[&loop.result(i)] = state[i];
}

}  // namespace graphmill
