#include "lower/elementwise.h"
#include "backends/coreml/forms.h"
#include "backends/coreml/lowerings.h"
#include "backends/coreml/program/converters.h"
#include "lower/widen.h"
#include "ops/activation.h"
#include "ops/algebra.h"

namespace graphmill::to_coreml {
namespace {

using namespace lowering;

void convert_float_op(MilCall& call) {
  call.need_floats();
  call.pass_all();
  for (const auto& [name, value] : call->attributes()) call.set(name, value);
}

void convert_numeric_op(MilCall& call) {
  call.need_numbers();
  call.pass_all();
}

/// On a device, a constant base of 2 gives the square of the exponent.
void convert_pow(MilCall& call) {
  if (!raises_two(*call)) return convert_numeric_op(call);
  call.need_floats();
  object_unless(call->result().shape() == call->shape("y"), "Core ML's powers of 2 do not broadcast");
  call.type = "exp2";
  call.pass_as("x", "y");
}

void convert_cast(MilCall& call) {
  const DType from = call->dtype();
  const DType to = call->result().dtype();
  object_unless(!call->flag("saturate"), "Core ML's casts do not saturate");
  object_unless(!is_float(to) || bit_width(to) >= 16 || holds_all_of(to, from), "Core ML cannot round to {}", to);
  call.pass("x");
  call.set("dtype", stored_type(to));
  if (stored_type(from) == stored_type(to)) call.type.clear();
}

void convert_clip(MilCall& call) {
  call.need_floats();
  object_unless(call->has("alpha") && call->has("beta") && call->real("alpha") < call->real("beta"),
                "Core ML needs a lower bound below an upper one");
  call.pass("x");
  call.set("alpha", call->real("alpha"));
  call.set("beta", call->real("beta"));
}

}  // namespace

void add_elementwise_converters(MilConverters& converters) {
  using namespace ops;
  converters.add(
      {ops::floor, ops::ceil, ops::round, ops::sqrt, ops::exp,  ops::erf,   ops::sin,   ops::cos,    ops::tan,
       ops::asin,  ops::acos, ops::atan,  ops::sinh, ops::cosh, ops::tanh,  ops::atanh, real_div,    relu,
       relu6,      sigmoid,   silu,       softsign,  gelu,      leaky_relu, elu,        sigmoid_hard},
      convert_float_op);
  // On the Neural Engine, softplus drops to 0 from about 10 on.
  if (!converters.in_float16()) converters.add({softplus}, convert_float_op);
  converters.add({ops::log, rsqrt, inverse}, [](MilCall& call) {
    convert_float_op(call);
    call.set("epsilon", 0.0);
  });
  converters.add({ops::abs, sign, square, add, sub, mul, floor_div, maximum, minimum, equal, not_equal, less,
                  less_equal, greater, greater_equal},
                 convert_numeric_op);
  converters.add({logical_not, logical_and, logical_or, logical_xor}, &MilCall::pass_all);
  converters.add({ops::pow}, convert_pow);
  converters.add({cast}, convert_cast);
  converters.add({clip}, convert_clip);
  converters.add({mod}, [](MilCall& call) {
    object_unless(has_non_negative_operands(*call), "the sign of Core ML's remainder differs between devices");
    call.pass_all();
  });
  // Core ML takes the shape of a `select` from its two choices alone.
  converters.add({ops::select}, [](MilCall& call) {
    object_unless(!is_broadcast_by_condition(*call), "Core ML needs choices as large as the condition");
    call.pass_all();
  });

  LoweringTable& lowerings = converters.lowerings;
  lowerings.add({equal, not_equal, less, less_equal, greater, greater_equal}, widen_bools);
  add_arithmetic_lowerings(lowerings);
  lowerings.add_if({ops::pow}, raises_two, power_of_single_two);
  lowerings.add({ops::select}, broadcast_choice);
  lowerings.add({prelu}, prelu_by_slopes);  // Core ML's own is known to fail in float16
}

}  // namespace graphmill::to_coreml
