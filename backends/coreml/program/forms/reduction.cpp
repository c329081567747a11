#include "ops/reduction.h"

#include "backends/coreml/program/forms.h"
#include "ops/activation.h"
#include "ops/algebra.h"
#include "ops/coreml.h"
#include "ops/indexing.h"
#include "ops/layout.h"

namespace graphmill::to_coreml {
namespace {

void reduction_form(Call& call) {
  call.need_numbers();
  require(!call->axes().empty(), "Core ML needs at least one axis");
  call.pass("x");
  call.set("axes", call->axes());
  call.copy({"keep_dims"});
}

void along_axis(Call& call) {
  call.pass("x");
  call.set("axis", call->axis());
}

void arg_form(Call& call) {
  require(!call->flag("select_last"), "Core ML cannot pick the last among equals");
  along_axis(call);
  call.copy({"keep_dims"});
  if (call.is_from(Target::IOS17)) call.set("output_dtype", DType::Int32);
}

void topk_form(Call& call) {
  along_axis(call);
  call.set("k", call->integer("k"));
  call.copy({"ascending"});
  if (call.is_from(Target::IOS16)) {
    call.set("sort", true);
    call.set("return_indices", true);
  }
  if (call.is_from(Target::IOS17)) call.set("output_indices_dtype", DType::Int32);
}

Exprs topk_by_sorting(Rewriter& op) {
  const Expr order = ops::coreml::argsort({op["x"]}, op->attributes());
  const Expr count = reshaped(cast_to(op["k"], DType::Int64), {1});
  const Expr leading = ops::slice_by_index(order, Ints{0}, count, Ints{op->axis()});
  return {ops::gather_along_axis({op["x"], leading}, {{"axis", op->axis()}}), leading};
}

}  // namespace

// `reduce_log_sum_exp` has no form: it overflows on the Neural Engine, and its decomposition does not.
void add_reduction_forms(Forms& forms) {
  using namespace ops;
  forms.add({reduce_sum, reduce_prod, reduce_max, reduce_min, reduce_sum_square, reduce_l1_norm, reduce_l2_norm,
             reduce_log_sum},
            reduction_form);
  forms.add({reduce_mean}, [](Call& call) {
    call.need_floats();
    reduction_form(call);
  });
  forms.add({reduce_argmax, reduce_argmin}, arg_form);
  forms.add({softmax}, along_axis);
  forms.add({cumsum}, [](Call& call) {
    along_axis(call);
    call.copy({"exclusive", "reverse"});
  });
  forms.add({topk}, topk_form);
  forms.add({ops::coreml::argsort}, [](Call& call) {
    along_axis(call);
    call.copy({"ascending"});
  });

  forms.add_lowering({reduce_sum, reduce_prod, reduce_max, reduce_min},
                     [](Rewriter& op) { return op->axes().empty() ? op["x"] : bools_as_integers(op); });
  forms.add_lowering({topk}, topk_by_sorting);
}

}  // namespace graphmill::to_coreml
