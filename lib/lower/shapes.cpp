#include "lower/shapes.h"

#include "ops/algebra.h"
#include "ops/shaping.h"

namespace graphmill::lowering {

bool may_copy_size(const Op& op, int64_t axis) {
  if (!op.flag("copy_zeros") || (op.type().has_rank() && axis >= op.rank())) return false;
  const Dim asked = op.elements("shape")[axis];
  return asked == 0 || (!surely_differ(asked, 0) && asked != op.result().shape()[axis]);
}

Expr explicit_shape(Rewriter& op) {
  if (!op->flag("copy_zeros")) return op["shape"];
  const Expr asked = cast_to(op["shape"], DType::Int64);
  const Shape sizes = asked->elements();
  Exprs entries;
  for (const int64_t axis : iota(0, std::ssize(sizes))) {
    const Expr entry = sliced(asked, 0, axis, axis + 1);
    const bool may_copy = may_copy_size(*op, axis);
    const Expr own = may_copy ? shape_value(op, {op->shape()[axis]}) : Expr();
    entries.push_back(!may_copy ? entry : sizes[axis] == 0 ? own : ops::select(ops::equal(entry, 0), own, entry));
  }
  return entries.empty() ? asked : concatenated(entries, 0);
}

Exprs reshape_to_explicit_shape(Rewriter& op) { return ops::reshape(op["x"], explicit_shape(op)); }

bool has_scalar_operands(const Op& op) {
  return std::ranges::all_of(op.operands(), [](const Value* operand) { return operand->rank() == 0; });
}

Exprs range_of_scalars(Rewriter& op) {
  if (has_scalar_operands(*op)) return {};
  return ops::range_1d(reshaped(op["start"], {}), reshaped(op["end"], {}), reshaped(op["step"], {}));
}

Exprs random_scalar_by_vector(Rewriter& op) {
  return op->result().rank() == 0 ? squeezed(op.rebuild({{"shape", Ints{1}}})[0], {0}) : Expr();
}

Exprs with_scalar_operand(Rewriter& op, std::string_view operand) {
  return op->rank(operand) > 0 ? op.rebuild({{operand, reshaped(op[operand], {})}}) : Exprs();
}

}  // namespace graphmill::lowering
