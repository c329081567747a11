#include "lower/narrow_integers.h"

#include "ops/algebra.h"
#include "rewrite/sweep.h"

namespace graphmill::lowering {
namespace {

bool is_narrow(DType dtype) { return is_integer(dtype) && bit_width(dtype) < 32; }

/// Only the low bits count, so it does no harm if int32 wraps too.
Expr wrapped_into(const Expr& exact, DType dtype) {
  const Expr wide = cast_to(exact, DType::Int32);
  const int64_t period = int64_t{1} << bit_width(dtype);
  const Expr turns = ops::floor_div(is_unsigned(dtype) ? wide : wide + period / 2, period);
  return cast_to(wide - turns * period, dtype);
}

}  // namespace

bool wrap_narrow_integers(Program& program, const Ranges& ranges) {
  return rewrite_each(program, [&](Rewriter& op) -> Exprs {
    if (op->result_count() != 1 || !is_narrow(op->result().dtype()) || !ranges.may_wrap(op->result())) return {};
    if (op->is(ops::cast)) return wrapped_into(op["x"], op->result().dtype());
    Exprs operands = op.operands();
    for (Expr& operand : operands) {
      if (operand && operand.dtype() == op->dtype()) operand = cast_to(operand, DType::Int64);
    }
    return wrapped_into(op.build(op->def(), operands, op->attributes()), op->result().dtype());
  });
}

}  // namespace graphmill::lowering
