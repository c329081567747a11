#include "lower/elementwise.h"

#include "ops/activation.h"
#include "ops/algebra.h"

namespace graphmill::lowering {

Exprs mod_by_trunc_mod(Rewriter& op) {
  if (!is_float(op->dtype()) && op["y"]->scalar()) return {};
  const Expr remainder = ops::trunc_mod(op["x"], op["y"]);
  return ops::select(remainder * ops::sign(op["y"]) < 0, remainder + op["y"], remainder);
}

Exprs prelu_by_slopes(Rewriter& op) {
  if (!is_float(op->dtype())) return {};
  const Expr x = op["x"];
  const Expr alpha = op["alpha"];
  if (alpha->scalar() && alpha.rank() <= x.rank()) return ops::leaky_relu({x}, {{"alpha", *alpha->scalar()}});
  const Constant* slopes = alpha->constant();
  if (slopes && slopes->statistics().min > 0 && slopes->statistics().max <= 1) return ops::maximum(x, x * alpha);
  return ops::select(x < 0, x * alpha, x);
}

Exprs is_inf_by_comparison(Rewriter& op) { return ops::equal(ops::abs(op["x"]), HUGE_VAL); }

Exprs integer_bitcast_as_cast(Rewriter& op) {
  const DType to = op->result().dtype();
  return is_integer(to) && !is_float(op->dtype()) ? cast_to(op["x"], to) : Expr();
}

bool raises_two(const Op& op) { return op.is_constant("x") && op.constant("x").uniform_value() == 2; }

Exprs power_of_single_two(Rewriter& op) {
  const DType dtype = op->dtype();
  if (is_float(dtype) && op->rank() == 0) return {};
  const Expr power = ops::pow(2, is_float(dtype) ? op["y"] : cast_to(op["y"], DType::Float32));
  return expanded(is_float(dtype) ? power : cast_to(ops::round(power), dtype), op->shape());
}

bool is_broadcast_by_condition(const Op& op) {
  const Shape choices = broadcast(op.shape("a"), op.shape("b"));
  const Shape& condition = op.shape("cond");
  return condition.size() > choices.size() ||
         !std::equal(condition.rbegin(), condition.rend(), choices.rbegin(),
                     [](const Dim& asked, const Dim& given) { return asked == 1 || given != 1; });
}

Exprs broadcast_choice(Rewriter& op) {
  if (!is_broadcast_by_condition(*op)) return {};
  const std::string_view choice = op->rank("a") < op->rank("b") ? "a" : "b";
  return op.rebuild({{choice, expanded(op[choice], op->shape("cond"))}});
}

}  // namespace graphmill::lowering
