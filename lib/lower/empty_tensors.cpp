#include "lower/empty_tensors.h"

#include "ir/fold.h"
#include "ops/algebra.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/reduction.h"
#include "ops/shaping.h"

namespace graphmill::lowering {
namespace {

bool is_fixed_and_empty(const Value* value) { return is_empty(value) && value->type().is_fixed(); }

/// What an op gives for no elements.
std::optional<double> neutral_element(const Op& op) {
  const double least = is_float(op.dtype()) ? -HUGE_VAL : lowest(op.dtype());
  const double greatest = is_float(op.dtype()) ? HUGE_VAL : highest(op.dtype());
  if (op.is(ops::reduce_sum) || op.is(ops::matmul)) return 0;
  if (op.is(ops::reduce_prod)) return 1;
  if (op.is(ops::reduce_max)) return least;
  return op.is(ops::reduce_min) ? std::optional(greatest) : std::nullopt;
}

}  // namespace

bool is_empty(const Value* value) { return value && value->type().has_rank() && contains(value->shape(), 0); }

bool has_empty_data(const Op& op) {
  for (std::size_t i = 0; i < op.operand_count(); ++i) {
    if (op.def().spec_at(i).role == OperandSpec::Role::Data && is_empty(op.operand(i))) return true;
  }
  return false;
}

Exprs empty_result_as_constant(Rewriter& op) {
  if (op->result_count() != 1 || !is_fixed_and_empty(&op->result())) return {};
  return op.constant(Tensor(op->result().dtype(), fixed(op->result().shape())));
}

Exprs drop_empty_data(Rewriter& op) {
  if (op->result_count() != 1 || is_empty(&op->result())) return {};
  if (op->is(ops::concat)) {
    Exprs parts = op.operands();
    std::erase_if(parts, [](const Expr& part) { return is_empty(part.get()); });
    return concatenated(parts, op->axis());
  }
  if (op->is(ops::shape)) return shape_value(op, op->shape());
  if (op->def().has_operand("updates")) return op["x"];
  const std::optional<double> neutral = neutral_element(*op);
  return neutral ? full(op, op->result().shape(), *neutral, op->dtype()) : Expr();
}

bool is_constant_by_emptiness(const Op& op) {
  if (op.has_effects() || op.result_count() == 0 || !op.result().type().is_tensor()) return false;
  const Values operands = op.operands();
  return std::ranges::all_of(op.results(), is_fixed_and_empty) ||
         (std::ranges::any_of(operands, is_fixed_and_empty) && std::ranges::all_of(operands, [](const Value* value) {
            return !value || value->constant() || is_fixed_and_empty(value);
          }));
}

Exprs empty_tensors_as_constants(Rewriter& op) {
  const auto as_constant = [&](Value* value) {
    return is_fixed_and_empty(value) ? op.constant(Tensor(value->dtype(), fixed(value->shape()))) : op.use(value);
  };
  if (std::ranges::all_of(op->results(), is_fixed_and_empty)) return map(op->results(), as_constant);
  if (std::ranges::all_of(op->operands(), [](const Value* value) { return !value || value->constant(); })) return {};
  return op.build_all(op->def(), map(op->operands(), as_constant), op->attributes());
}

bool is_extreme_of_empty(const Op& op) {
  return (op.is(ops::reduce_max) || op.is(ops::reduce_min)) && is_fixed_and_empty(op.operand("x")) &&
         !op.is_constant("axes");
}

Exprs broadcast_extreme_of_empty(Rewriter& op) {
  const Expr sum = ops::reduce_sum({cast_to(op["x"], DType::Float32), op["axes"]}, op->attributes());
  return ops::broadcast_to(compute(op->def(), {Tensor(op->dtype(), {0})})[0].reshaped({}), ops::shape(sum));
}

bool pad_empty_extremes(Program& program, bool inputs_may_be_empty) {
  const auto may_be_empty = [&](const Dim& size) {
    return !surely_at_most(1, size) && (inputs_may_be_empty || !size.is_global());
  };
  bool changed = false;
  program.body().walk([&](Op& op) {
    if ((!op.is(ops::reduce_max) && !op.is(ops::reduce_min)) || !op.type().has_rank()) return;
    if (!is_float(op.dtype()) || !op.is_constant("axes")) return;
    const Shape none(op.rank(), 0);
    Shape spare = none;
    for (const int64_t axis : op.axes()) spare[axis] = may_be_empty(op.shape()[axis]) ? 1 : 0;
    if (spare == none) return;
    Builder builder(program, op);
    op.set_operand(0, padded(builder.use(op.operand(0)), none, spare, neutral_element(op).value_or(0)).get());
    changed = true;
  });
  return changed;
}

}  // namespace graphmill::lowering
