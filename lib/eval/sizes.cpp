#include "eval/sizes.h"

#include <set>
#include <unordered_set>

#include "ir/builder.h"
#include "ir/captures.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/window.h"

namespace graphmill {
namespace {

/// How far type inference gets with some sizes.
struct Attempt {
  Sizes sizes;
  std::size_t ops_passed = 0;
  const Op* obstacle = nullptr;  // the first op that refuses its operands
  Ints sizes_at_obstacle;
};

Values read_by(const Op& op) {
  Values values = joined(op.operands(), captured_by(op));
  std::erase(values, nullptr);
  return values;
}

Ints operand_sizes(const Op& op, const Builder::Mapping& mapping) {
  Ints sizes;
  for (const Value* operand : read_by(op)) {
    if (mapping.contains(operand) && mapping.at(operand)->type().is_fixed())
      sizes = joined(sizes, fixed(mapping.at(operand)->shape()));
  }
  return sizes;
}

/// Nothing, unless the op gathers at positions that follow from the sizes alone, and they lie outside its operand.
Ints sizes_that_indices_need(const Op& op, const Builder::Mapping& mapping) {
  if (!op.is(ops::gather) && !op.is(ops::gather_along_axis) && !op.is(ops::gather_nd)) return {};
  const Type& type = mapping.at(op.operand("x"))->type();
  const Constant* indices = mapping.at(op.operand("indices"))->constant();
  if (!indices || !type.is_fixed()) return {};
  const bool has_tuples = op.is(ops::gather_nd);
  const int64_t first = has_tuples ? op.integer("batch_dims") : normal_axis(op.integer("axis"), type.rank());
  Ints needed(has_tuples ? indices->shape().back() : 1, 0);
  for (std::size_t i = 0; const int64_t index : indices->load().values<int64_t>()) {
    int64_t& most = needed[i++ % needed.size()];
    const int64_t tame = std::clamp(index, -largest_dim, largest_dim);
    most = std::max({most, tame + 1, -tame});
  }
  const Ints sizes = fixed(sublist(type.shape(), first, first + std::ssize(needed)));
  return std::ranges::equal(needed, sizes, std::less_equal()) ? Ints() : needed;
}

Attempt try_sizes(const Program& program, const Values& constants, const Sizes& sizes) {
  Program copy;
  Builder builder(copy);
  Builder::Mapping mapping;
  for (const Value* constant : constants) mapping[constant] = &copy.add_constant(*constant->constant());
  const Exprs inputs = map(program.inputs(), [&](const Value* input) {
    const Type type = input->type().map_dims([&](const Dim& dim) { return evaluated(dim, sizes); });
    return builder.use(&copy.add_input(input->name, type));
  });
  try {
    builder.inline_block(program.body(), inputs, mapping, Builder::Names::Drop);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the mapping shows how far it got
  }
  Attempt attempt{sizes};
  for (const Op& op : program.body()) {
    const bool is_typed = op.result_count() == 0 || mapping.contains(&op.result());
    attempt.sizes_at_obstacle = is_typed ? sizes_that_indices_need(op, mapping) : operand_sizes(op, mapping);
    if (!is_typed || !attempt.sizes_at_obstacle.empty()) {
      attempt.obstacle = &op;
      break;
    }
    ++attempt.ops_passed;
  }
  return attempt;
}

/// Symbols that take a new size together.
using Group = std::vector<const Symbol*>;

/// What could be changed to get past `op`: one symbol that it depends on, all of those on one axis, or all of them
/// but the batch. Later inputs come first, since masks and caches follow the data that they must fit.
std::vector<Group> suspects(const Program& program, const std::vector<Symbol>& symbols, const Op& op) {
  Values queue = read_by(op);
  std::unordered_set<const Value*> upstream(queue.begin(), queue.end());
  for (std::size_t i = 0; i < queue.size(); ++i) {
    for (Value* operand : queue[i]->producer() ? read_by(*queue[i]->producer()) : Values()) {
      if (upstream.insert(operand).second) queue.push_back(operand);
    }
  }
  std::vector<Group> groups;
  std::map<int64_t, Group> by_axis;
  Group inner;
  for (const Value* input : program.inputs()) {
    for (int64_t axis = 0; upstream.contains(input) && input->type().has_rank() && axis < input->rank(); ++axis) {
      const Symbol* declared = input->shape()[axis].symbol();
      const auto symbol = declared ? std::ranges::find(symbols, declared->name, &Symbol::name) : symbols.end();
      if (symbol == symbols.end() || contains(groups, Group{&*symbol})) continue;
      groups.insert(groups.begin(), {&*symbol});
      by_axis[axis].push_back(&*symbol);
      if (axis > 0) inner.push_back(&*symbol);
    }
  }
  for (const auto& [axis, group] : by_axis) {
    if (!contains(groups, group)) groups.push_back(group);
  }
  if (!inner.empty() && !contains(groups, inner)) groups.push_back(inner);
  return groups;
}

/// Sizes that `symbol` may be meant to have, the likeliest first.
Ints candidates(const Symbol& symbol, const Attempt& failed) {
  const int64_t now = failed.sizes.at(symbol.name);
  std::set<int64_t> others(failed.sizes_at_obstacle.begin(), failed.sizes_at_obstacle.end());
  for (const auto& [name, size] : failed.sizes) others.insert(size);

  Ints sizes(others.rbegin(), others.rend());
  for (int64_t step = 2; step <= 512; step *= 2) sizes.push_back((now / step + 1) * step);
  for (const int64_t a : others) {
    for (const int64_t b : others) {
      if (a > 0 && b > 0 && a <= largest_dim) sizes = joined(sizes, {now + a - b, now * a / b});
    }
  }
  // The sides of common images, and lengths of common sounds.
  sizes = joined(joined(sizes, symbol.sizes), {now + 1, now + 2, 1, 28, 224, 299, 384, 640, 1024, 16000, symbol.min});

  const int64_t largest = std::max<int64_t>(1 << 16, now);
  std::set<int64_t> seen{now};
  std::erase_if(sizes, [&](int64_t size) { return size < 1 || size > largest || !seen.insert(size).second; });
  return joined(sizes, {0});
}

class Search {
 public:
  Search(const Program& program, const std::vector<Symbol>& symbols)
      : program_(&program), symbols_(&symbols), constants_(program.constants()) {}

  /// Goes from one obstacle to the next.
  std::optional<Sizes> from(const Sizes& start) {
    std::optional<Attempt> best = attempt(start);
    while (best && best->obstacle) best = past_obstacle(*best);
    return best ? std::optional(best->sizes) : std::nullopt;
  }

 private:
  /// The change that gets furthest. The sizes are tried in rounds, so that an unlikely size of one symbol does not
  /// come before a likely size of another.
  std::optional<Attempt> past_obstacle(const Attempt& failed) {
    std::multimap<std::size_t, Sizes> changes;
    for (const Group& group : suspects(*program_, *symbols_, *failed.obstacle)) {
      for (std::size_t round = 0; const int64_t size : candidates(*group[0], failed)) {
        Sizes sizes = failed.sizes;
        for (const Symbol* symbol : group) sizes[symbol->name] = size;
        if (std::ranges::all_of(group, [&](const Symbol* symbol) { return allows(*symbol, size); }))
          changes.emplace(size == 0 ? SIZE_MAX : round++, std::move(sizes));
      }
    }
    constexpr std::size_t likely_rounds = 16;
    std::optional<Attempt> best;
    for (const auto& [round, sizes] : changes) {
      if (best && (!best->obstacle || round >= likely_rounds)) break;
      const std::optional<Attempt> next = attempt(sizes);
      if (next && (!next->obstacle || next->ops_passed > (best ? *best : failed).ops_passed)) best = next;
    }
    return best;
  }

  std::optional<Attempt> attempt(const Sizes& sizes) {
    constexpr std::size_t most_work = 400'000;
    if (work_ > most_work || !tried_.insert(sizes).second) return std::nullopt;
    Attempt result = try_sizes(*program_, constants_, sizes);
    work_ += result.ops_passed + constants_.size() / 16 + 16;
    return result;
  }

  const Program* program_;
  const std::vector<Symbol>* symbols_;
  Values constants_;
  std::set<Sizes> tried_;
  std::size_t work_ = 0;
};

}  // namespace

bool allows(const Symbol& symbol, int64_t size) {
  return size >= symbol.min && size <= symbol.max && (symbol.sizes.empty() || contains(symbol.sizes, size));
}

int64_t nearest_allowed(const Symbol& symbol, int64_t size) {
  if (symbol.sizes.empty()) return std::clamp(size, symbol.min, symbol.max);
  return std::ranges::min(symbol.sizes, {}, [&](int64_t listed) { return std::abs(listed - size); });
}

Dim evaluated(const Dim& dim, const Sizes& sizes) {
  return dim.substitute([&](const Symbol& symbol) {
    const auto size = sizes.find(symbol.name);
    return size == sizes.end() ? Dim::unknown() : Dim(size->second);
  });
}

Work work_of(const Program& program, const Sizes& sizes) {
  int64_t largest = 1;  // stands for the sizes that are known only in the run
  for (const auto& [name, size] : sizes) largest = std::max(largest, size);
  const auto count = [&](const Shape& shape) {
    double elements = 1;
    for (const Dim& dim : shape) {
      const Dim size = evaluated(dim, sizes);
      elements *= static_cast<double>(size.is_constant() ? size.value() : largest);
    }
    return elements;
  };
  const auto is_ranked = [](const Value* x) { return !x || (x->type().is_tensor() && x->type().has_rank()); };
  Work work;
  program.body().walk([&](const Op& op) {
    if (op.result_count() == 0 || !std::ranges::all_of(joined(op.operands(), op.results()), is_ranked)) return;
    constexpr double plain_op = 32;  // moving an element costs about as much as this many operations of a product
    double elements = count(op.result().shape());
    double depth = 0;
    if (op.is(ops::matmul) || op.is(ops::linear)) depth = count(sublist(op.shape(), -1));
    if (op.is(ops::conv) || op.is(ops::conv_transpose)) depth = count(sublist(op.shape("weight"), 1));
    if (op.is(ops::scaled_dot_product_attention)) {
      elements = count(sublist(op.shape(), 0, -1)) * count(sublist(op.shape("key"), -2, -1));
      depth = 2 * count(sublist(op.shape(), -1));
    }
    work = {work.operations + elements * (plain_op + 2 * depth), std::max(work.largest_value, elements)};
  });
  return work;
}

std::optional<Sizes> runnable_sizes(const Program& program, const std::vector<Symbol>& symbols, const Sizes& wanted) {
  Sizes start;
  for (const Symbol& symbol : symbols)
    start[symbol.name] = nearest_allowed(symbol, wanted.contains(symbol.name) ? wanted.at(symbol.name) : 1);
  return symbols.empty() ? start : Search(program, symbols).from(start);
}

}  // namespace graphmill
