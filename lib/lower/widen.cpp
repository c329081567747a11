#include "lower/widen.h"

#include "ops/algebra.h"

namespace graphmill::lowering {
namespace {

bool is_data(const Op& op, std::size_t operand) {
  return op.operand(operand) && op.def().spec_at(operand).role == OperandSpec::Role::Data;
}

Exprs widened_operands(Rewriter& op, DType wide, Widen which) {
  const std::optional<DType> also = which == Widen::AllOfDataType ? data_type(*op) : std::nullopt;
  Exprs operands = op.operands();
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (is_data(*op, i) || (also && operands[i] && operands[i].type().holds(*also)))
      operands[i] = cast_to(operands[i], wide);
  }
  return operands;
}

Exprs cast_back(const Op& original, Exprs results) {
  for (std::size_t i = 0; i < results.size(); ++i) results[i] = cast_to(results[i], original.result(i).dtype());
  return results;
}

}  // namespace

std::optional<DType> data_type(const Op& op) {
  for (std::size_t i = 0; i < op.operand_count(); ++i) {
    if (is_data(op, i) && !op.operand(i)->type().is_unknown()) return op.operand(i)->dtype();
  }
  return std::nullopt;
}

Exprs widen(Rewriter& op, DType wide, Widen which) {
  return cast_back(*op, op.build_all(op->def(), widened_operands(op, wide, which), op->attributes()));
}

Exprs widen_until_legal(Rewriter& op, const std::vector<DType>& candidates,
                        const std::function<bool(const Op&)>& is_legal) {
  for (const DType wide : candidates) {
    Op& widened = op.add_op(op->def(), widened_operands(op, wide, Widen::Data), op->attributes());
    if (is_legal(widened)) return cast_back(*op, op.use(widened.results()));
    op.program().erase(widened);
  }
  return {};
}

Exprs widen_bools(Rewriter& op) { return op->dtype() == DType::Bool ? widen(op, DType::Int32) : Exprs(); }

Exprs widen_integers_to_float(Rewriter& op) {
  return is_integer(op->dtype()) && holds_all_of(DType::Float32, op->dtype()) ? widen(op, DType::Float32) : Exprs();
}

}  // namespace graphmill::lowering
