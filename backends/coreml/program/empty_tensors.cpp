#include "backends/coreml/program/empty_tensors.h"

#include "backends/coreml/program/call.h"
#include "ops/algebra.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/reduction.h"
#include "ops/shaping.h"

namespace graphmill::to_coreml {
namespace {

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

bool has_empty_data(const Op& op) {
  for (std::size_t i = 0; i < op.operand_count(); ++i) {
    if (op.def().spec_at(i).role == OperandSpec::Role::Data && is_empty(op.operand(i))) return true;
  }
  return false;
}

Exprs without_empty_data(Rewriter& op) {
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

}  // namespace graphmill::to_coreml
