#include "rewrite/constant_folding.h"

#include "eval/interpreter.h"
#include "ir/captures.h"
#include "ir/fold.h"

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

std::vector<Constant> fold_by_running(const Op& op, int64_t most_growth) {
  constexpr int64_t most_steps = 10'000;
  constexpr int64_t most_scratch_elements = 1 << 26;
  int64_t most_elements = std::min(most_growth, INT64_MAX / 2);
  for (const Value* operand : op.operands())
    most_elements += operand && operand->constant() ? operand->constant()->size() : 0;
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

}  // namespace graphmill
