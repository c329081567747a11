#include "ops/reduction.h"

#include "backends/coreml/program/converters.h"
#include "lower/indexing.h"
#include "lower/widen.h"
#include "ops/activation.h"
#include "ops/coreml.h"

namespace graphmill::to_coreml {
namespace {

void convert_reduction(MilCall& call) {
  call.need_numbers();
  object_unless(!call->axes().empty(), "Core ML needs at least one axis");
  call.pass("x");
  call.set("axes", call->axes());
  call.copy({"keep_dims"});
}

void convert_along_axis(MilCall& call) {
  call.pass("x");
  call.set("axis", call->axis());
}

void convert_argmax_or_argmin(MilCall& call) {
  object_unless(!call->flag("select_last"), "Core ML cannot pick the last among equals");
  convert_along_axis(call);
  call.copy({"keep_dims"});
  if (call.is_from(Target::IOS17)) call.set("output_dtype", DType::Int32);
}

void convert_topk(MilCall& call) {
  convert_along_axis(call);
  call.set("k", call->integer("k"));
  call.copy({"ascending"});
  if (call.is_from(Target::IOS16)) {
    call.set("sort", true);
    call.set("return_indices", true);
  }
  if (call.is_from(Target::IOS17)) call.set("output_indices_dtype", DType::Int32);
}

Exprs topk_by_sorting(Rewriter& op) {
  return lowering::topk_from_order(op, ops::coreml::argsort({op["x"]}, op->attributes()));
}

}  // namespace

// `reduce_log_sum_exp` has no converter: it overflows on the Neural Engine, and its decomposition does not.
void add_reduction_converters(MilConverters& converters) {
  using namespace ops;
  converters.add({reduce_sum, reduce_prod, reduce_max, reduce_min, reduce_sum_square, reduce_l1_norm, reduce_l2_norm,
                  reduce_log_sum},
                 convert_reduction);
  converters.add({reduce_mean}, [](MilCall& call) {
    call.need_floats();
    convert_reduction(call);
  });
  converters.add({reduce_argmax, reduce_argmin}, convert_argmax_or_argmin);
  converters.add({softmax}, convert_along_axis);
  converters.add({cumsum}, [](MilCall& call) {
    convert_along_axis(call);
    call.copy({"exclusive", "reverse"});
  });
  converters.add({topk}, convert_topk);
  converters.add({ops::coreml::argsort}, [](MilCall& call) {
    convert_along_axis(call);
    call.copy({"ascending"});
  });

  converters.lowerings.add({reduce_sum, reduce_prod, reduce_max, reduce_min},
                           [](Rewriter& op) { return op->axes().empty() ? op["x"] : lowering::widen_bools(op); });
  converters.lowerings.add({topk}, topk_by_sorting);
}

}  // namespace graphmill::to_coreml
