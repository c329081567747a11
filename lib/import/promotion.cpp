#include "import/promotion.h"

#include "ops/algebra.h"

namespace graphmill {

DType common_type(DType a, DType b) {
  if (is_float(a) != is_float(b)) return is_float(a) ? a : b;
  if (a == DType::Bool || b == DType::Bool) return a == DType::Bool ? b : a;
  for (const DType wide : {a, b, DType::Int8, DType::Int16, DType::Int32, DType::Int64, DType::Float32}) {
    if (is_float(wide) == is_float(a) && holds_all_of(wide, a) && holds_all_of(wide, b)) return wide;
  }
  fail("no type holds both {} and {}; cast one to the other", a, b);
}

std::optional<DType> common_type(const Exprs& operands) {
  std::optional<DType> common;
  for (const Expr& operand : operands) {
    if (operand) common = common_type(common.value_or(operand.dtype()), operand.dtype());
  }
  return common;
}

Exprs promoted(const Exprs& operands) {
  const std::optional<DType> common = common_type(operands);
  return map(operands, [&](const Expr& operand) { return operand ? cast_to(operand, *common) : operand; });
}

}  // namespace graphmill
