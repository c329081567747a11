#include "ops/indexing.h"

#include "backends/coreml/forms.h"
#include "backends/coreml/lowerings.h"
#include "backends/coreml/program/converters.h"
#include "lower/indexing.h"
#include "lower/widen.h"
#include "ops/suppression.h"

namespace graphmill::to_coreml {
namespace {

using namespace lowering;

bool has_negative_constants(const Op& op) {
  return op.is_constant("indices") && op.constant("indices").statistics().min < 0;
}

void convert_indexing(MilCall& call) {
  call.need_numbers();
  object_unless(!has_negative_constants(*call), "Core ML takes no negative indices");
  const bool scatters = call->def().has_operand("updates");
  call.pass_as(scatters ? "data" : "x", "x");
  call.pass("indices");
  if (scatters) {
    call.pass("updates");
    call.copy({"mode"});
  }
  if (!call->is(ops::scatter_nd)) call.set("axis", call->axis());
  if (call.is_from(Target::IOS17)) call.set("validate_indices", false);
}

/// This crashes on a device.
bool picks_one_at_highest_rank(const Op& op) { return op.rank() == highest_rank && op.rank("indices") == 0; }

void convert_gather(MilCall& call) {
  object_unless(!picks_one_at_highest_rank(*call), "Core ML needs a vector of indices at this rank");
  convert_indexing(call);
  if (call.is_from(Target::IOS16)) call.set("batch_dims", 0);
}

}  // namespace

// `gather_nd` has no converter: with indices that are computed, it gives wrong rows on a device.
void add_indexing_converters(MilConverters& converters) {
  converters.add({ops::gather}, convert_gather);
  converters.add({ops::gather_along_axis, ops::scatter_along_axis}, [](MilCall& call) {
    object_unless(other_axes_agree(*call), "Core ML needs indices as large as the data on the other axes");
    convert_indexing(call);
  });
  converters.add({ops::scatter_nd}, [](MilCall& call) {
    object_unless(call->rank("indices") > 1, "Core ML needs a list of places");
    convert_indexing(call);
  });
  converters.add({ops::non_zero}, &MilCall::pass_all);
  // It is no op of the program, but the next model of a pipeline: see pipeline.h.
  converters.add({ops::coreml::suppression}, [](MilCall& call) {
    const bool is_last = !call->parent()->owner() && ops::coreml::final_suppression(*call->parent()) == &*call;
    object_unless(
        is_last && call->dtype() == DType::Float32 && call->type().is_fixed() && call->type("coordinates").is_fixed(),
        "Core ML suppresses only at the end of a model, on float32 of a fixed shape");
  });

  LoweringTable& lowerings = converters.lowerings;
  const OpDefs all = {ops::gather, ops::gather_along_axis, ops::scatter_along_axis, ops::scatter_nd};
  lowerings.add(all, widen_bools);
  lowerings.add_if(all, has_negative_constants, count_indices_from_front);
  lowerings.add_if({ops::gather}, picks_one_at_highest_rank, gather_by_vector);
  add_indexing_lowerings(lowerings);
}

}  // namespace graphmill::to_coreml
