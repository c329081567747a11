#include "rewrite/constant_folding.h"

#include "eval/interpreter.h"
#include "ir/captures.h"
#include "ir/fold.h"
#include "support/hash_map.h"
#include "tensor/deferred.h"

namespace graphmill {
namespace {

/// Lists are never constants, but a loop may start from one that is made of nothing else, and keep it to itself.
bool is_fresh_list(const Value& value) {
  return value.type().is_list() && value.producer() && value.producer()->blocks().empty() &&
         value.producer()->def().execute && has_constant_operands(*value.producer());
}

bool is_settled(const Value* value) { return !value || value->constant() || is_fresh_list(*value); }

Datum datum_of(const Value* value) {
  if (!value) return {};
  if (value->constant()) return *value->constant();
  return evaluate(*value->producer(), map(value->producer()->operands(), datum_of))[0];
}

/// Each is listed once.
HashSet<const Value*> constant_operands(const Op& op) {
  HashSet<const Value*> constants;
  for (const Value* operand : op.operands()) {
    if (operand && operand->constant()) constants.insert(operand);
  }
  return constants;
}

/// Small constants cost no more than the ops that they replace.
int64_t cost_of(const Type& type) {
  constexpr int64_t most_free_elements = 1024;
  const int64_t size = type.is_fixed() ? element_count(fixed(type.shape())) : 0;
  return size > most_free_elements ? std::min(size, int64_t{1} << 40) : 0;
}

bool is_stored(const Value* value) { return !value->weight_name.empty() || deferred::is_in_file(*value->constant()); }

bool is_computed(const Value* value) { return !is_stored(value) && value->constant()->is_in_memory(); }

bool is_read_only_by(const Value& value, const Op& op) {
  for (const Use* use = value.first_use(); use; use = use->next()) {
    if (use->user() != &op) return false;
  }
  return true;
}

std::vector<Constant> fold_by_running(const Op& op, int64_t most_growth) {
  constexpr int64_t most_steps = 10'000;
  constexpr int64_t most_scratch_elements = 1 << 26;
  int64_t most_elements = std::min(most_growth, INT64_MAX / 2);
  for (const Value* operand : constant_operands(op)) most_elements += operand->constant()->size();
  for (const Value* result : op.results()) {
    if (result->type().is_fixed() && element_count(fixed(result->shape())) > most_elements) return {};
  }
  std::vector<Constant> results;
  try {
    const RunOptions limits{.most_steps = most_steps, .most_elements = std::max(most_elements, most_scratch_elements)};
    for (const Datum& result : evaluate(op, map(op.operands(), datum_of), limits)) {
      results.push_back(std::holds_alternative<Constant>(result) ? std::get<Constant>(result) : Constant(Tensor()));
    }
  } catch (const Error& error) {
    if (error.is_failed_read()) throw;
    return {};
  }
  return std::ranges::all_of(results, [&](const Constant& result) { return result.size() <= most_elements; })
             ? results
             : std::vector<Constant>();
}

}  // namespace

bool can_fold(const Op& op) {
  return !op.def().is_opaque() && !op.def().decompresses && !op.has_effects() && captured_by(op).empty() &&
         std::ranges::all_of(op.results(), [&](const Value* result) {
           return result->type().is_tensor() || (!op.blocks().empty() && !result->is_used());
         });
}

Exprs fold(Rewriter& op, int64_t most_growth) {
  const bool is_constant = std::ranges::all_of(op->operands(), is_settled);
  const bool is_symbolic = op->result_count() > 0 && op->result().has_symbolic_elements();
  if (!(is_constant || is_symbolic) || !can_fold(*op)) return {};
  std::vector<Constant> results = fold_cheaply(op.program(), *op);
  if (results.empty() && is_constant) results = fold_by_running(*op, most_growth);
  return map(results, [&](const Constant& result) {
    const Expr folded = op.constant(result);
    if (op->def().defer && op->operand(0)) folded->weight_name = op->operand(0)->weight_name;
    return folded;
  });
}

int64_t Folder::room_in(const Program& program) const {
  constexpr int64_t ops_in_all = 16;
  int64_t room = ops_in_all * std::clamp(most_growth_, default_folding_growth, INT64_MAX / (4 * ops_in_all));
  HashSet<const Constant::Source*> seen;
  for (const Value* value : program.constants()) {
    if (is_computed(value)) room -= cost_of(value->type());
    if (is_stored(value) && seen.insert(&value->constant()->source()).second) room += cost_of(value->type());
  }
  return room;
}

Exprs Folder::operator()(Rewriter& op) {
  if (!has_constant_operands(*op)) return fold(op, most_growth_);
  const HashSet<const Value*> operands = constant_operands(*op);
  const bool is_any_large_one_computed = std::ranges::any_of(
      operands, [](const Value* value) { return is_computed(value) && cost_of(value->type()) > 0; });
  // Another view of a weight holds no elements.
  if (op->def().defer && !is_any_large_one_computed && op->def().defer(*op)) return fold(op, most_growth_);
  int64_t freed = 0;
  for (const Value* operand : operands) {
    if (is_computed(operand) && is_read_only_by(*operand, *op)) freed += cost_of(operand->type());
  }
  const auto growth_by = [&](const Values& results) {
    int64_t growth = -freed;
    for (const Value* result : results) growth += cost_of(result->type());
    return growth;
  };
  const auto fits = [&](int64_t growth) {
    if (growth > 0 && !room_) room_ = room_in(op.program());
    return growth <= 0 || growth <= room_;
  };
  if (!fits(growth_by(op->results()))) return {};
  Exprs results = fold(op, most_growth_);
  if (results.empty()) return {};
  // Sizes that depend on the data are known only now.
  const int64_t growth = growth_by(results.values());
  if (!fits(growth)) return {};
  if (room_) *room_ -= growth;
  discarded += freed;
  return results;
}

}  // namespace graphmill
