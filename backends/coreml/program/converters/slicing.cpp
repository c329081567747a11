#include "lower/slicing.h"
#include "backends/coreml/program/converters.h"
#include "lower/non_negative.h"
#include "lower/padding.h"
#include "ops/layout.h"

namespace graphmill::to_coreml {
namespace {

using namespace lowering;

/// The axes of which Core ML takes one element to be left, although there may be none.
Ints misjudged_axes(const Op& op) {
  const std::vector<ops::SliceRange> ranges = ops::slice_ranges(op);
  Ints axes = sliced_axes(op);
  std::erase_if(axes, [&](int64_t axis) {
    const auto& [first, count, step] = ranges[axis];
    const bool picks_one =
        has_constant_bounds(op) && surely_at_most(count, 1) && !(first == 0 && surely_at_most(1, step));
    return count.is_constant() || !(picks_one || op.shape()[axis] == 1);
  });
  return axes;
}

void convert_slice(MilCall& call) {
  object_unless(misjudged_axes(*call).empty(), "Core ML would take the slice never to be empty");
  const int64_t rank = call->rank();
  const Ints axes = sliced_axes(*call);
  object_unless(has_constant_bounds(*call) || axes == iota(0, rank), "Core ML needs bounds for every axis");
  call.need_rank(1);
  const Shape begins = call->elements("begin");
  const Shape ends = call->elements("end");
  const std::vector<ops::SliceRange> ranges = ops::slice_ranges(*call);
  Ints begin(rank, 0);
  Ints end(rank, 0);
  Ints stride(rank, 1);
  std::vector<bool> begin_mask(rank, true);
  std::vector<bool> end_mask(rank, true);
  for (std::size_t i = 0; i < axes.size(); ++i) {
    const int64_t axis = axes[i];
    const Dim& size = call->shape()[axis];
    const auto& [first, count, step] = ranges[axis];
    stride[axis] = call->has("stride") ? call->ints("stride")[i] : 1;
    const bool is_forward = stride[axis] > 0;
    // Core ML sees that one element is left of a flexible axis only if it is told where that begins.
    const bool picks_first = is_forward && count == 1 && !size.is_constant() && has_constant_bounds(*call);
    begin_mask[axis] = !picks_first && first == (is_forward ? 0 : size - 1);
    end_mask[axis] = is_forward ? surely_at_most(size, ends[i]) : surely_at_most(ends[i], -1 - size);
    if (!has_constant_bounds(*call)) continue;
    begin[axis] = first.is_constant() ? first.value() : begins[i].value();
    end[axis] = end_mask[axis] ? 0 : ends[i].value();
  }
  call.pass("x");
  if (has_constant_bounds(*call)) {
    call.set("begin", begin);
    call.set("end", end);
  } else {
    call.pass("begin");
    call.pass("end");
  }
  call.set("stride", stride);
  call.set_constant("begin_mask", Tensor::vector(begin_mask));
  call.set_constant("end_mask", Tensor::vector(end_mask));
}

void convert_pad(MilCall& call) {
  call.need_floats();
  call.need_rank(1);
  const std::string& mode = call->text("mode");
  object_unless(mode != "wrap", "Core ML cannot pad by wrapping");
  object_unless(is_non_negative(*call->operand("pad")), "Core ML cannot pad by a negative amount");
  const Shape amounts = call->elements("pad");
  for (int64_t i = 0; i < std::ssize(amounts) && mode != "constant"; ++i) {
    const Dim room = call->shape()[i / 2] - (mode == "reflect" ? 1 : 0);
    object_unless(amounts[i] == 0 || (i / 2 >= call->rank() - 2 && !surely_at_most(room + 1, amounts[i])),
                  "Core ML can {} only on the last two axes, and only once", mode);
  }
  call.pass("x");
  call.pass("pad");
  call.copy({"mode"});
  call.set("constant_val", call->has("constant_val") ? call->real("constant_val") : 0.0);
}

/// Whether the op is best left to Core ML's `pad`. The other modes decompose where their amounts follow from shapes.
bool needs_native_pad(const Op& op) {
  return op.text("mode") == "constant" ? is_float(op.dtype()) && op.is_constant("constant_val")
                                       : std::ranges::any_of(op.elements("pad"), &Dim::is_unknown);
}

}  // namespace

void add_slicing_converters(MilConverters& converters) {
  converters.add({ops::slice_by_index}, convert_slice);
  converters.add({ops::pad}, convert_pad);

  LoweringTable& lowerings = converters.lowerings;
  lowerings.add({ops::slice_by_index}, [](Rewriter& op) { return slice_by_gathers(op, misjudged_axes(*op)); });
  lowerings.add({ops::slice_by_index}, slice_every_axis);
  lowerings.add_if({ops::pad}, needs_native_pad, crop_then_pad);
  lowerings.add({ops::pad}, pad_by_gathers);
}

}  // namespace graphmill::to_coreml
