#include "passes/precision/fewest_casts.h"

#include "ops/math.h"
#include "passes/precision/op_kinds.h"
#include "support/hash_map.h"

namespace graphmill::precision {
namespace {

bool holds_weight(const Op& op) {
  constexpr int64_t smallest_weight = 1024;
  return std::ranges::any_of(float_operands(op), [](const Value* operand) {
    return is_stored(*operand) && element_count(fixed(operand->shape())) >= smallest_weight;
  });
}

/// The ops that have a stake in a value's type. Null stands for the boundary of a block.
std::vector<const Op*> producer_and_users(const Value& value) {
  std::vector<const Op*> touching;
  if (!value.producer() || !value.producer()->is(ops::cast)) touching.push_back(value.producer());
  for (const Use* use = value.first_use(); use; use = use->next()) {
    if (!use->user() || !takes_any_type(*use->user())) touching.push_back(use->user());
  }
  return touching;
}

}  // namespace

OpSet with_fewest_casts(const std::vector<const Op*>& candidates, DType from) {
  OpSet chosen;
  OpSet movers;
  for (const Op* op : candidates) (never_rounds(*op) && !holds_weight(*op) ? movers : chosen).insert(op);

  OpSet grouped;
  HashSet<const Value*> seen;
  for (const Op* start : candidates) {
    if (!movers.contains(start) || !grouped.insert(start).second) continue;
    std::vector<const Op*> group{start};
    int64_t casts_saved = 0;  // by changing the group's type
    for (std::size_t i = 0; i < group.size(); ++i) {
      for (const Value* value : joined(group[i]->operands(), group[i]->results())) {
        if (!value || !value->type().holds(from) || is_stored(*value) || !seen.insert(value).second) continue;
        bool is_wanted_new = false;
        bool is_wanted_old = false;
        for (const Op* neighbour : producer_and_users(*value)) {
          if (!movers.contains(neighbour)) {
            (chosen.contains(neighbour) ? is_wanted_new : is_wanted_old) = true;
          } else if (grouped.insert(neighbour).second) {
            group.push_back(neighbour);
          }
        }
        casts_saved += int{is_wanted_new} - int{is_wanted_old};
      }
    }
    if (casts_saved >= 0) chosen.insert(group.begin(), group.end());
  }
  return chosen;
}

}  // namespace graphmill::precision
