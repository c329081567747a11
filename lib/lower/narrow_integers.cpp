#include "lower/narrow_integers.h"

#include "ops/algebra.h"
#include "rewrite/sweep.h"

namespace graphmill::lowering {
namespace {

bool is_narrow(DType dtype) { return is_integer(dtype) && bit_width(dtype) < 32; }

Expr wrapped_into(const Expr& wide, DType dtype) {
  const int64_t period = int64_t{1} << bit_width(dtype);
  const Expr turns = ops::floor_div(is_unsigned(dtype) ? wide : wide + period / 2, period);
  return cast_to(wide - turns * period, dtype);
}

}  // namespace

bool wrap_narrow_integers(Program& program, const Ranges& ranges) {
  return rewrite_each(program, [&](Rewriter& op) -> Exprs {
    if (op->result_count() != 1 || !is_narrow(op->result().dtype()) || !ranges.may_wrap(op->result())) return {};
    Exprs operands = op.operands();
    for (Expr& operand : operands) {
      if (operand && (op->is(ops::cast) || operand.dtype() == op->dtype())) operand = cast_to(operand, DType::Int64);
    }
    const Expr exact = op->is(ops::cast) ? operands[0] : op.build(op->def(), operands, op->attributes());
    return wrapped_into(exact, op->result().dtype());
  });
}

}  // namespace graphmill::lowering
