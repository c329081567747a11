#include "lower/slicing.h"
#include "backends/coreml/program/converters.h"
#include "lower/non_negative.h"
#include "lower/padding.h"
#include "ops/indexing.h"
#include "ops/layout.h"

namespace graphmill::to_coreml {
namespace {

using namespace lowering;

/// Whether constant bounds take at most one element of an axis of any size.
bool spans_one_step(const Dim& begin, const Dim& end, const Dim& step) {
  if (surely_at_most(1, step))
    return begin == -1 || (surely_at_most(0, begin) && surely_at_most(0, end) && surely_at_most(end - step, begin));
  return begin == 0 || (surely_at_most(begin, -1) && surely_at_most(end, -1) && surely_at_most(begin + step, end));
}

/// Those of the sliced axes that `picks` holds for, given their entries in the bounds.
Ints axes_where(const Op& op, const std::function<bool(int64_t axis, const Dim& begin, const Dim& end)>& picks) {
  const Shape begins = op.elements("begin");
  const Shape ends = op.elements("end");
  Ints found;
  for (std::size_t i = 0; const int64_t axis : sliced_axes(op)) {
    if (picks(axis, begins[i], ends[i])) found.push_back(axis);
    ++i;
  }
  return found;
}

/// The axes of which Core ML takes one element to be left, although there may be none.
Ints misjudged_axes(const Op& op) {
  const std::vector<ops::SliceRange> ranges = ops::slice_ranges(op);
  return axes_where(op, [&](int64_t axis, const Dim& begin, const Dim& end) {
    const auto& [first, count, step] = ranges[axis];
    const bool picks_one = has_constant_bounds(op) && (surely_at_most(count, 1) || spans_one_step(begin, end, step)) &&
                           !(first == 0 && surely_at_most(1, step));
    return !count.is_constant() && (picks_one || op.shape()[axis] == 1);
  });
}

/// The axes on which a backward slice may start before the front. The op then starts at the front, and Core ML's gives
/// nothing.
Ints axes_starting_outside(const Op& op) {
  const std::vector<ops::SliceRange> ranges = ops::slice_ranges(op);
  return axes_where(op, [&](int64_t axis, const Dim& begin, const Dim&) {
    const bool is_inside = surely_at_most(-1, begin) || surely_at_most(-op.shape()[axis], begin) ||
                           (has_constant_bounds(op) && ranges[axis].begin.is_constant());
    return surely_at_most(ranges[axis].step, -1) && !is_inside;
  });
}

void convert_slice(MilCall& call) {
  object_unless(misjudged_axes(*call).empty(), "Core ML would take the slice never to be empty");
  object_unless(axes_starting_outside(*call).empty(), "Core ML would not move the start of the slice to the front");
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
    // coremltools adds the size to a negative end in place, and so spoils a constant that several slices share.
    if (end[axis] < 0 && size.is_constant()) end[axis] = std::max<int64_t>(end[axis] + size.value(), 0);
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

void convert_slice_update(MilCall& call) {
  call.need(Target::IOS18);
  call.need_numbers();
  call.need_rank(1);
  call.pass_all();
  call.set("stride", Ints(call->rank(), 1));
  for (const char* mask : {"begin_mask", "end_mask", "squeeze_mask"})
    call.set_constant(mask, Tensor(DType::Bool, {call->rank()}));
}

void convert_pad(MilCall& call) {
  call.need_floats();
  call.need_rank(1);
  const std::string& mode = call->text("mode");
  object_unless(mode != "wrap", "Core ML cannot pad by wrapping");
  // Apple's own converter takes other amounts to fail on a device.
  object_unless(call->is_constant("pad"), "Core ML needs constant amounts to pad by");
  object_unless(is_non_negative(*call->operand("pad")), "Core ML cannot pad by a negative amount");
  const Shape amounts = call->elements("pad");
  for (int64_t i = 0; i < std::ssize(amounts) && mode != "constant"; ++i) {
    const Dim room = max(call->shape()[i / 2], 1) - (mode == "reflect" ? 1 : 0);
    object_unless(amounts[i] == 0 || (i / 2 >= call->rank() - 2 && surely_at_most(amounts[i], room)),
                  "Core ML can {} only on the last two axes, and only once", mode);
  }
  call.pass("x");
  call.pass("pad");
  call.copy({"mode"});
  call.set("constant_val", call->has("constant_val") ? call->real("constant_val") : 0.0);
}

}  // namespace

void add_slicing_converters(MilConverters& converters) {
  converters.add({ops::slice_by_index}, convert_slice);
  converters.add({ops::slice_update}, convert_slice_update);
  converters.add({ops::pad}, convert_pad);

  LoweringTable& lowerings = converters.lowerings;
  lowerings.add({ops::slice_by_index}, [](Rewriter& op) { return slice_by_gathers(op, misjudged_axes(*op)); });
  lowerings.add({ops::slice_by_index}, [](Rewriter& op) { return slice_reversed(op, axes_starting_outside(*op)); });
  lowerings.add({ops::slice_by_index}, slice_every_axis);
  lowerings.add({ops::pad}, pad_by_gathers);
}

}  // namespace graphmill::to_coreml
