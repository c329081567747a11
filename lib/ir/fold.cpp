#include "ir/fold.h"

#include "ir/rewriter.h"

namespace graphmill {
namespace {

bool is_small(const Value* value) {
  constexpr int64_t most_elements = 1024;
  return !value || (value->type().is_fixed() && element_count(fixed(value->shape())) <= most_elements);
}

bool has_settled_elements(const Value* value) { return value->has_symbolic_elements() && is_fixed(value->elements()); }

std::vector<Constant> fold_by_parts(Program& program, Op& op) {
  Rewriter rewriter(program, op);
  const Values parts = op.def().decompose(rewriter).values();
  rewriter.discard();
  if (!std::ranges::all_of(parts, &Value::constant)) return {};
  return map(parts, [](const Value* part) { return *part->constant(); });
}

}  // namespace

bool has_constant_operands(const Op& op) {
  for (std::size_t i = 0; i < op.operand_count(); ++i) {
    if (op.operand(i) && !op.operand(i)->constant()) return false;
  }
  return true;
}

bool widens_weight(const Op& op) {
  if (!op.def().defer || !op.def().is_elementwise || !has_constant_operands(op) || is_small(op.operand(0)))
    return false;
  return is_float(op.result().dtype()) && op.dtype() != DType::Bool &&
         bit_width(op.result().dtype()) > bit_width(op.dtype());
}

Tensors run_kernel(const Op& op) {
  Tensors results = op.def().kernel(op);
  for (std::size_t i = 0; i < results.size(); ++i) results[i] = results[i].cast(op.result(i).dtype());
  return results;
}

Tensors compute(const OpDef& def, const Operands& operands, const Attributes& attributes) {
  Program scratch;
  return run_kernel(Builder(scratch).add_op(def, operands, attributes));
}

std::vector<Constant> fold_cheaply(Program& program, Op& op) {
  const OpDef& def = op.def();
  const Values results = op.results();
  if (def.has_effects || def.decompresses || results.empty()) return {};
  if (std::ranges::all_of(results, has_settled_elements)) {
    return map(results, [](const Value* result) {
      return Constant(Tensor::of(fixed(result->shape()), fixed(result->elements())).cast(result->dtype()));
    });
  }
  if (!has_constant_operands(op) || widens_weight(op)) return {};
  if (const std::optional<Constant> deferred = def.defer ? def.defer(op) : std::nullopt) return {*deferred};
  if (!std::ranges::all_of(op.operands(), is_small) || !std::ranges::all_of(results, is_small)) return {};
  if (!def.kernel) {
    const bool rounds_each_step = is_float(op.result().dtype()) && bit_width(op.result().dtype()) < 32;
    return def.decompose && !def.execute && !rounds_each_step ? fold_by_parts(program, op) : std::vector<Constant>();
  }
  const Tensors tensors = run_kernel(op);
  return {tensors.begin(), tensors.end()};
}

}  // namespace graphmill
