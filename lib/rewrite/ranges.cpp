#include "rewrite/ranges.h"

#include "ops/arithmetic.h"
#include "ops/control.h"
#include "ops/indexing.h"
#include "ops/layout.h"
#include "ops/logic.h"
#include "rewrite/range_rules.h"

namespace graphmill {
namespace {

Range of_type(const Value& value) { return value.type().is_unknown() ? Range() : Range::of(value.dtype()); }

Range common(const Range& a, const Range& b) { return {std::max(a.min, b.min), std::min(a.max, b.max)}; }

/// How long a loop may run.
struct Trips {
  double most;
  std::optional<std::size_t> counter;  // the variable that counts them
  Range counted;                       // what it is as the body starts
};

/// By how much a loop variable changes on every iteration, or 0.
double step_of(const Block& body, std::size_t variable) {
  const Op* step = body.outputs()[variable]->producer();
  const bool counts = step && step->is(ops::add) && step->operand(0) == body.inputs()[variable];
  return counts ? step->operand(1)->scalar().value_or(0) : 0;
}

/// From a condition `counter < limit`, alone or as the first of two.
Trips trips_of(const Op& loop, const Ranges& ranges) {
  const Trips open{ranges.integer_bound()};
  const Block& condition = loop.block(0);
  const Op* test = condition.outputs()[0]->producer();
  if (test && test->is(ops::logical_and)) test = test->operand(0)->producer();
  if (!test || !test->is(ops::less) || !is_integer(test->dtype())) return open;
  const Values variables = condition.inputs();
  const Value* limit = test->operand(1);
  const std::size_t counter = std::ranges::find(variables, test->operand(0)) - variables.begin();
  const bool limit_varies =
      contains(variables, limit) || (limit->producer() && limit->producer()->parent() == &condition);
  const double step = counter == variables.size() || limit_varies ? 0 : step_of(loop.block(1), counter);
  if (step < 1) return open;
  const Range start = ranges.of(*loop.operand(counter));
  const double last = ranges.of(*limit).max - 1;
  if (bit_width(test->dtype()) < 64 && last + step > highest(test->dtype())) return open;  // it may wrap first
  const double span = last + 1 - start.min;
  const double most = span < largest_dim ? std::max(std::ceil(span / step), 0.0) : open.most;  // else it is open-ended
  return {most, counter, {start.min, std::max(start.max, std::min(last, start.max + (most - 1) * step))}};
}

/// Grows the range of a loop variable that has not settled by what it gains in one iteration, times the iterations.
/// If its gain keeps rising too, it may be anything.
class Widening {
 public:
  static constexpr int last_round = 8;

  /// Whether `state` had to change, for a body that takes it to `reached`.
  bool widen(Range& state, const Range& reached, const Range& anything, double trips, int round) {
    constexpr int plain_rounds = 2;
    constexpr int rounds_of_gains = 6;
    if (reached.is_within({state.min + gains_.min, state.max + gains_.max})) return false;
    if (round < plain_rounds) {
      state = reached;
      return true;
    }
    const auto gain = [](double now, double before) { return now == before ? 0 : now - before; };
    gains_ = hull(gains_, {gain(reached.min, state.min), gain(reached.max, state.max)});
    const Range wider = hull(reached, {state.min + trips * gains_.min, state.max + trips * gains_.max});
    state = round < rounds_of_gains && wider.is_within(anything) ? wider : anything;
    return true;
  }

 private:
  Range gains_{0, 0};
};

}  // namespace

Range Range::of(DType dtype) { return is_float(dtype) ? Range() : Range{lowest(dtype), highest(dtype)}; }

Ranges::Ranges(const Program& program, int64_t integer_bound) : integer_bound_(static_cast<double>(integer_bound)) {
  for (const Value* input : program.inputs()) {
    if (const auto promised = program.input_ranges.find(input->name); promised != program.input_ranges.end()) {
      set(*input, common(of_type(*input), {promised->second.min, promised->second.max}));
    } else if (input->type().is_tensor() && is_integer(input->dtype())) {
      set(*input, common(of_type(*input), {-integer_bound_, integer_bound_}));
    }
  }
  visit(program.body(), RangeRules(), 1);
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
  const auto bounded = [&](Symbol symbol) {
    const auto known = symbol.is_local ? longest_.find(symbol.name) : longest_.end();
    const double most = known == longest_.end() ? integer_bound_ : std::min<double>(known->second, largest_dim);
    if (!symbol.is_bounded()) symbol.max = std::max(symbol.min, static_cast<int64_t>(most));
    return Dim(std::move(symbol));
  };
  const auto [min, max] = size.substitute(bounded).bounds();
  return {min, max};
}

/// A size that depends on the data has no bounds in its type, but often cannot pass those of other sizes.
void Ranges::limit_sizes(const Op& op, std::size_t result) {
  const Type& type = op.result(result).type();
  if (!op.is(ops::non_zero) && !op.is(ops::slice_by_index) && !op.is(ops::cond)) return;
  for (int64_t axis = 0; type.is_tensor() && type.has_rank() && axis < type.rank(); ++axis) {
    const Symbol* symbol = type.dim(axis).symbol();
    if (!symbol || !symbol->is_local) continue;
    const Values sources =
        op.is(ops::cond) ? Values{op.block(0).outputs()[result], op.block(1).outputs()[result]} : Values{op.operand(0)};
    const auto longest = [&](const Value* source) {
      if (!source->type().has_rank()) return integer_bound_;
      return of(op.is(ops::non_zero) ? product(source->shape()) : source->type().dim(axis)).max;
    };
    longest_.try_emplace(symbol->name, std::ranges::max(map(sources, longest)));
  }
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

void Ranges::visit(const Block& block, const RangeRules& rules, double visits) {
  for (const Op& op : block) {
    if (op.is(ops::while_loop)) {
      visit_loop(op, rules, visits);
      continue;
    }
    for (const auto& inner : op.blocks()) visit(*inner, rules, visits);
    for (std::size_t i = 0; i < op.result_count(); ++i) {
      limit_sizes(op, i);
      const auto branch = [&](std::size_t which) { return of(*op.block(which).outputs()[i]); };
      set(op.result(i), op.is(ops::cond) ? hull(branch(0), branch(1)) : rules.apply(op, i, *this));
    }
  }
}

/// Runs the body on ever wider ranges until they settle. A short loop gets a round for each iteration, and a long one
/// is widened. The rounds of nested loops multiply, so past a limit the variables may be anything.
void Ranges::visit_loop(const Op& loop, const RangeRules& rules, double visits) {
  constexpr double most_visits = 1 << 13;
  constexpr double longest_short_loop = 32;

  const Trips trips = trips_of(loop, *this);
  const bool is_short = trips.most <= longest_short_loop && visits * trips.most <= most_visits;
  const double rounds = is_short ? std::max(trips.most, 1.0) : Widening::last_round + 1;
  const bool is_affordable = visits * rounds <= most_visits;

  const Values next = loop.block(1).outputs();
  std::vector<Range> state = map(loop.operands(), [&](const Value* start) { return of(*start); });
  std::vector<Widening> widenings(state.size());
  const auto enter = [&](const Block& block) {
    const Values inputs = block.inputs();
    for (std::size_t i = 0; i < state.size(); ++i) ranges_[inputs[i]] = state[i];
    visit(block, rules, is_affordable ? visits * rounds : visits);
  };
  for (int round = is_affordable ? 0 : Widening::last_round;; ++round) {
    if (!is_short && round == Widening::last_round) state = map(next, [](const Value* x) { return of_type(*x); });
    if (trips.counter) state[*trips.counter] = trips.counted;
    enter(loop.block(1));
    bool changed = false;
    for (std::size_t i = 0; i < state.size(); ++i) {
      const Range reached = hull(state[i], of(*next[i]));
      if (is_short || i == trips.counter) {
        changed |= i != trips.counter && !reached.is_within(state[i]);
        state[i] = reached;
      } else {
        changed |= widenings[i].widen(state[i], reached, of_type(*next[i]), trips.most, round);
      }
    }
    if (!changed || (is_short && round + 1 >= rounds)) break;
  }
  enter(loop.block(0));
  for (std::size_t i = 0; i < state.size(); ++i) ranges_[&loop.result(i)] = state[i];
}

}  // namespace graphmill
