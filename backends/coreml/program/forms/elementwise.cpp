#include "backends/coreml/program/forms.h"
#include "ops/activation.h"
#include "ops/algebra.h"

namespace graphmill::to_coreml {
namespace {

void on_floats(Call& call) {
  call.need_floats();
  call.pass_all();
  for (const auto& [name, value] : call->attributes()) call.set(name, value);
}

void on_numbers(Call& call) {
  call.need_numbers();
  call.pass_all();
}

void cast_form(Call& call) {
  const DType from = call->dtype();
  const DType to = call->result().dtype();
  require(!call->flag("saturate"), "Core ML's casts do not saturate");
  require(!is_float(to) || bit_width(to) >= 16 || holds_all_of(to, from), "Core ML cannot round to {}", to);
  call.pass("x");
  call.set("dtype", stored_type(to));
  if (stored_type(from) == stored_type(to)) call.type.clear();
}

void clip_form(Call& call) {
  call.need_floats();
  require(call->has("alpha") && call->has("beta") && call->real("alpha") < call->real("beta"),
          "Core ML needs a lower bound below an upper one");
  call.pass("x");
  call.set("alpha", call->real("alpha"));
  call.set("beta", call->real("beta"));
}

bool has_natural_operands(const Op& op) { return is_natural(*op.operand("x")) && is_natural(*op.operand("y")); }

/// The decomposition of `mod` is shorter, but loses the digits of a float, and the range of an integer whose divisor is
/// not known.
Exprs mod_by_magnitudes(Rewriter& op) {
  if (!is_float(op->dtype()) && op["y"]->scalar()) return {};
  const Expr remainder = ops::trunc_mod(op["x"], op["y"]);
  return ops::select(remainder * ops::sign(op["y"]) < 0, remainder + op["y"], remainder);
}

/// Core ML takes the shape of a `select` from its two choices alone.
bool is_widened_by_condition(const Op& op) {
  const Shape choices = broadcast(op.shape("a"), op.shape("b"));
  const Shape& condition = op.shape("cond");
  return condition.size() > choices.size() ||
         !std::equal(condition.rbegin(), condition.rend(), choices.rbegin(),
                     [](const Dim& asked, const Dim& given) { return asked == 1 || given != 1; });
}

Exprs select_from_wider_choice(Rewriter& op) {
  if (!is_widened_by_condition(*op)) return {};
  const std::string_view choice = op->rank("a") < op->rank("b") ? "a" : "b";
  return op.rebuild({{choice, expanded(op[choice], op->shape("cond"))}});
}

/// Core ML's own `prelu` is known to fail in float16.
Exprs prelu_in_few_ops(Rewriter& op) {
  if (!is_float(op->dtype())) return {};
  const Expr x = op["x"];
  const Expr alpha = op["alpha"];
  if (alpha->scalar() && alpha.rank() <= x.rank()) return ops::leaky_relu({x}, {{"alpha", *alpha->scalar()}});
  const Constant* slopes = alpha->constant();
  if (slopes && slopes->statistics().min > 0 && slopes->statistics().max <= 1) return ops::maximum(x, x * alpha);
  return ops::select(x < 0, x * alpha, x);
}

}  // namespace

void add_elementwise_forms(Forms& forms) {
  using namespace ops;
  forms.add({ops::floor, ops::ceil, ops::round, ops::sqrt, ops::exp,  ops::erf,   ops::sin,   ops::cos,    ops::tan,
             ops::asin,  ops::acos, ops::atan,  ops::sinh, ops::cosh, ops::tanh,  ops::atanh, real_div,    relu,
             relu6,      sigmoid,   silu,       softsign,  gelu,      leaky_relu, elu,        sigmoid_hard},
            on_floats);
  // On the Neural Engine, softplus drops to 0 from about 10 on.
  if (!forms.in_float16()) forms.add({softplus}, on_floats);
  forms.add({ops::log, rsqrt, inverse}, [](Call& call) {
    on_floats(call);
    call.set("epsilon", 0.0);
  });
  forms.add({ops::abs, sign, square, add, sub, mul, ops::pow, floor_div, maximum, minimum, equal, not_equal, less,
             less_equal, greater, greater_equal},
            on_numbers);
  forms.add({logical_not, logical_and, logical_or, logical_xor}, &Call::pass_all);
  forms.add({cast}, cast_form);
  forms.add({clip}, clip_form);
  forms.add({mod}, [](Call& call) {
    require(has_natural_operands(*call), "the sign of Core ML's remainder differs between devices");
    call.pass_all();
  });
  forms.add({ops::select}, [](Call& call) {
    require(!is_widened_by_condition(*call), "Core ML needs choices as large as the condition");
    call.pass_all();
  });

  forms.add_lowering({equal, not_equal, less, less_equal, greater, greater_equal}, bools_as_integers);
  // These go by way of magnitudes, and a narrow type cannot hold that of its lowest value.
  forms.add_lowering({mod, trunc_mod, trunc_div}, [](Rewriter& op) {
    const bool is_narrow = is_integer(op->dtype()) && !is_unsigned(op->dtype()) && bit_width(op->dtype()) < 32;
    return is_narrow ? computed_in(op, DType::Int32) : Exprs();
  });
  forms.add_lowering({mod}, mod_by_magnitudes);
  forms.add_lowering({trunc_div},
                     [](Rewriter& op) { return has_natural_operands(*op) ? floor_div(op["x"], op["y"]) : Expr(); });
  forms.add_lowering({trunc_mod},
                     [](Rewriter& op) { return has_natural_operands(*op) ? mod(op["x"], op["y"]) : Expr(); });
  forms.add_lowering({bitwise_and, bitwise_or, bitwise_xor}, [](Rewriter& op) {
    return holds_all_of(DType::Int32, op->dtype()) ? Exprs() : computed_in(op, DType::Int32);
  });
  // The largest finite value is another once the type is narrowed.
  forms.add_lowering({is_inf}, [](Rewriter& op) { return equal(ops::abs(op["x"]), HUGE_VAL); });
  forms.add_lowering({ops::select}, select_from_wider_choice);
  forms.add_lowering({bitcast}, [](Rewriter& op) {
    const DType to = op->result().dtype();
    return is_integer(to) && !is_float(op->dtype()) ? cast_to(op["x"], to) : Expr();
  });
  forms.add_lowering({prelu}, prelu_in_few_ops);
}

}  // namespace graphmill::to_coreml
