#include "backends/python/legality.h"

#include "backends/python/lowering.h"
#include "backends/python/statements.h"
#include "ir/fold.h"
#include "ir/rewriter.h"
#include "ops/algebra.h"
#include "ops/reduction.h"
#include "ops/shaping.h"

namespace graphmill::python {
namespace {

/// The type that an op's data operands share.
std::optional<DType> data_type(const Op& op) {
  for (std::size_t i = 0; i < op.operand_count(); ++i) {
    const Value* operand = op.operand(i);
    if (operand && op.def().spec_at(i).role == OperandSpec::Role::Data && !operand->type().is_unknown())
      return operand->dtype();
  }
  return std::nullopt;
}

bool is_empty(const Value* value) { return value && value->type().is_fixed() && contains(value->shape(), 0); }

bool is_extreme_of_nothing(const Op& op) {
  return (op.is(ops::reduce_max) || op.is(ops::reduce_min)) && is_empty(op.operand("x")) && !op.is_constant("axes");
}

/// Whatever the axes turn out to be, each element is that of the whole, and a sum has the right shape.
Expr extreme_of_nothing(Rewriter& op) {
  const Expr sum = ops::reduce_sum({cast_to(op["x"], DType::Float32), op["axes"]}, op->attributes());
  return ops::broadcast_to(compute(op->def(), {Tensor(op->dtype(), {0})})[0].reshaped({}), ops::shape(sum));
}

/// Frameworks refuse to reduce nothing, among other things. But an empty tensor is a constant, so such ops fold.
bool is_settled_by_emptiness(const Op& op) {
  if (op.has_effects() || op.result_count() == 0 || !op.result().type().is_tensor()) return false;
  const Values operands = op.operands();
  return std::ranges::all_of(op.results(), is_empty) ||
         (std::ranges::any_of(operands, is_empty) && std::ranges::all_of(operands, [](const Value* value) {
            return !value || value->constant() || is_empty(value);
          }));
}

Exprs without_empty_tensors(Rewriter& op) {
  const auto as_constant = [&](Value* value) {
    return is_empty(value) ? op.constant(Tensor(value->dtype(), fixed(value->shape()))) : op.use(value);
  };
  if (std::ranges::all_of(op->results(), is_empty)) return map(op->results(), as_constant);
  if (std::ranges::all_of(op->operands(), [](const Value* value) { return !value || value->constant(); })) return {};
  return op.build_all(op->def(), map(op->operands(), as_constant), op->attributes());
}

std::string objection(const Dialect& dialect, const Op& op) {
  const std::string_view title = dialect.words.at("title");
  for (const Value* value : joined(op.operands(), op.results())) {
    if (value && !value->type().is_unknown() && !dialect.dtypes.contains(value->dtype()))
      return fmt::format("{} has no {} tensors", title, value->dtype());
  }
  if (statement_rule(op)) return "";
  if (is_settled_by_emptiness(op) || is_extreme_of_nothing(op))
    return fmt::format("{} may refuse an empty tensor", title);
  const auto rule = dialect.rules.find(&op.def());
  if (rule == dialect.rules.end()) return fmt::format("{} has no {}", title, op.name());
  if (const std::optional<DType> dtype = data_type(op); dtype && !dialect.computes(op.def(), *dtype))
    return fmt::format("{} has no {} of {}", title, op.name(), *dtype);
  Emitter scratch(dialect);
  Call call(scratch, op);
  return rule->second.write(call).empty() ? fmt::format("{} has no such form of {}", title, op.name()) : "";
}

/// The type to compute in, where that of the data will not do. Formulas for half floats would round at each step.
std::optional<DType> wider_type(const Dialect& dialect, const Op& op, DType dtype) {
  const bool has_rule = dialect.rules.contains(&op.def());
  if (find_attribute(op.attributes(), "dtype") || !dialect.dtypes.contains(dtype)) return std::nullopt;
  if (is_float(dtype)) return bit_width(dtype) < 32 ? std::optional(DType::Float32) : std::nullopt;
  if (!has_rule || dialect.computes(op.def(), dtype)) return std::nullopt;
  for (const DType wide : {DType::Int32, DType::Int64, DType::Float64}) {
    if ((dtype == DType::Bool || holds_all_of(wide, dtype)) && dialect.computes(op.def(), wide)) return wide;
  }
  return std::nullopt;
}

Exprs widened(const Dialect& dialect, Rewriter& op) {
  const std::optional<DType> narrow = data_type(*op);
  const std::optional<DType> wide = narrow ? wider_type(dialect, *op, *narrow) : std::nullopt;
  if (!narrow || !wide) return {};
  Exprs operands = op.operands();
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const bool is_data = op->def().spec_at(i).role == OperandSpec::Role::Data || is_float(*narrow);
    if (is_data && operands[i] && operands[i].type().holds(*narrow)) operands[i] = cast_to(operands[i], *wide);
  }
  Exprs results = op.build_all(op->def(), operands, op->attributes());
  for (std::size_t i = 0; i < results.size(); ++i) results[i] = cast_to(results[i], op->result(i).dtype());
  return results;
}

}  // namespace

Legality legality_of(Dialect dialect) {
  const auto shared = std::make_shared<const Dialect>(std::move(dialect));
  const auto lower = [shared](Rewriter& op) -> Exprs {
    if (statement_rule(*op) || (op->result_count() > 0 && op->result().type().is_list())) return {};
    if (is_settled_by_emptiness(*op)) return without_empty_tensors(op);
    if (is_extreme_of_nothing(*op)) return extreme_of_nothing(op);
    const Exprs results = widened(*shared, op);
    return results.empty() ? in_plainer_ops(op) : results;
  };
  return {.objection = [shared](const Op& op) { return objection(*shared, op); }, .lower = lower};
}

}  // namespace graphmill::python
