#include "backends/dot/repeats.h"

#include "support/hash_map.h"

namespace graphmill {
namespace {

/// All that a picture shows of an op but for names and numbers, and its attributes.
std::string kind_of(const Op& op) {
  const auto type = [](const Value* value) {
    return value ? format_as(value->type().without_local_dims()) + (value->constant() ? "!" : "") : "";
  };
  const Texts settings = map(op.attributes(), [](const NamedAttribute& each) { return format_as(each.value); });
  return fmt::format("{}{}{}{}", op.name(), map(op.operands(), type), settings, map(op.results(), type));
}

class Finder {
 public:
  explicit Finder(const std::vector<const Op*>& ops) : ops_(&ops), next_alike_(ops.size(), ops.size()) {
    HashMap<std::string, std::pair<std::size_t, std::size_t>> seen;  // the first and the latest of each kind
    for (std::size_t i = 0; i < ops.size(); ++i) {
      const std::string kind = ops[i]->blocks().empty() ? kind_of(*ops[i]) : std::to_string(i);
      auto& [first, latest] = seen.try_emplace(kind, i, i).first->second;
      if (latest != i) next_alike_[std::exchange(latest, i)] = i;
      kinds_.push_back(first);
      positions_[ops[i]] = i;
    }
  }

  /// Of those that start at `first`, the one that saves the most ops.
  Repeat best_from(std::size_t first) const {
    constexpr std::size_t longest_period = 512;
    constexpr int most_periods = 32;
    Repeat best{first, 1, 1};
    std::size_t twin = next_alike_[first];
    for (int tried = 0; tried < most_periods && twin < ops_->size() && twin - first <= longest_period; ++tried) {
      const std::size_t period = twin - first;
      std::size_t end = twin;
      while (end < ops_->size() && repeats(end, period, first)) ++end;
      const std::size_t count = (end - first) / period;
      if (count > 2 && (count - 1) * period > (best.count - 1) * best.period) best = {first, period, count};
      twin = next_alike_[twin];
    }
    return best;
  }

 private:
  /// Whether an op is like the one a period before it, and is wired like it within the run that starts at `first`.
  bool repeats(std::size_t position, std::size_t period, std::size_t first) const {
    if (kinds_[position] != kinds_[position - period]) return false;
    const auto source = [&](std::size_t reader, std::size_t operand) -> std::optional<std::size_t> {
      const Value* value = (*ops_)[reader]->operand(operand);
      const auto found = positions_.find(value ? value->producer() : nullptr);
      return found != positions_.end() && found->second >= first ? std::optional(found->second) : std::nullopt;
    };
    for (std::size_t i = 0; i < (*ops_)[position]->operand_count(); ++i) {
      const auto earlier = source(position - period, i);
      const auto own = source(position, i);
      if (earlier ? own != *earlier + period : own >= first + period) return false;
    }
    return true;
  }

  const std::vector<const Op*>* ops_;
  std::vector<std::size_t> kinds_;
  std::vector<std::size_t> next_alike_;
  HashMap<const Op*, std::size_t> positions_;
};

}  // namespace

std::vector<Repeat> find_repeats(const std::vector<const Op*>& ops) {
  constexpr std::size_t least_saving = 12;
  const Finder finder(ops);
  std::vector<Repeat> found;
  for (std::size_t first = 0; first < ops.size();) {
    const Repeat repeat = finder.best_from(first);
    const bool is_long = (repeat.count - 1) * repeat.period >= least_saving;
    if (is_long) found.push_back(repeat);
    first += is_long ? repeat.count * repeat.period : 1;
  }
  return found;
}

}  // namespace graphmill
