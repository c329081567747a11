#include "ops/window.h"

#include "backends/coreml/program/converters.h"
#include "lower/widen.h"
#include "lower/window.h"

namespace graphmill::to_coreml {
namespace {

using namespace lowering;
using ops::Window;

bool all_are(const Ints& values, int64_t value) { return std::ranges::count(values, value) == std::ssize(values); }

void convert_window(MilCall& call, const Window& window) {
  call.need_floats();
  call.need_rank(3);
  call.pass("x");
  call.set("strides", window.strides);
  if (has_fixed_padding(window)) {
    call.set("pad_type", is_padded(window) ? "custom" : "valid");
    return call.set("pad", interleaved(window.before, window.after));
  }
  object_unless(call->text("pad_type") == "same", "Core ML's same_lower padding is not to be relied on");
  call.copy({"pad_type"});
  call.set("pad", Ints(2 * window.kernel.size(), 0));
}

void convert_convolution(MilCall& call) {
  const Window window = ops::window_of(*call);
  convert_window(call, window);
  object_unless(call->is_constant("bias"), "Core ML needs a constant for its bias");
  if (!all_are(window.dilations, 1)) call.need_weight("weight");
  call.pass("weight");
  call.pass("bias");
  call.set("dilations", window.dilations);
  call.copy({"groups"});
}

/// Devices disagree about the others.
bool is_cropped_evenly(const Op& op) {
  const Window window = ops::window_of(op);
  return window.before == window.after && all_are(op.ints("output_padding"), 0);
}

void convert_conv_transpose(MilCall& call) {
  object_unless(is_cropped_evenly(*call), "Core ML needs the same padding on both sides");
  if (!is_weight(*call->operand("weight"))) call.need(Target::IOS17, "it with a computed weight");
  convert_convolution(call);
  if (call->result().type().is_fixed()) call.set("output_shape", fixed(call->result().shape()));
}

/// Core ML's `ceil_mode` serves only where sizes are not fixed. Elsewhere the overhang is more padding.
void convert_pool(MilCall& call) {
  Window window = ops::window_of(*call);
  object_unless(all_are(window.dilations, 1), "Core ML's pools have no dilation");
  if (call->is(ops::avg_pool)) {
    const bool excludes = call->flag("exclude_padding_from_average");
    object_unless(excludes || !overhangs(window) || !is_padded(window), "Core ML would count the overhang as padding");
    call.set("exclude_padding_from_average", excludes || overhangs(window));
  }
  const bool rounds_up = !is_fixed(window.overhang);
  for (std::size_t axis = 0; axis < window.kernel.size(); ++axis) {
    const bool is_plain =
        axis < 2 && window.before[axis] == window.after[axis] && window.strides[axis] <= window.kernel[axis];
    object_unless(!rounds_up || is_plain, "Core ML's ceil_mode does not cover this window");
    if (!rounds_up) window.after[axis] = window.after[axis] + window.overhang[axis];
  }
  convert_window(call, window);
  call.set("kernel_sizes", window.kernel);
  call.set("ceil_mode", rounds_up);
}

bool has_computed_bias(const Op& op) { return !op.is_constant("bias"); }

/// Padding that depends on sizes which are not fixed.
bool pads_floats_flexibly(const Op& op) { return !has_fixed_padding(ops::window_of(op)) && is_float(op.dtype()); }

}  // namespace

void add_window_converters(MilConverters& converters) {
  converters.add({ops::conv}, convert_convolution);
  converters.add({ops::conv_transpose}, convert_conv_transpose);
  converters.add({ops::max_pool, ops::avg_pool}, convert_pool);

  LoweringTable& lowerings = converters.lowerings;
  lowerings.add_if({ops::conv, ops::conv_transpose}, has_computed_bias, separate_bias);
  lowerings.add_if({ops::conv_transpose}, std::not_fn(is_cropped_evenly), separate_cropping);
  lowerings.add_if({ops::conv, ops::max_pool}, pads_floats_flexibly, separate_padding);
  lowerings.add({ops::max_pool}, widen_integers_to_float);
  lowerings.add({ops::avg_pool}, separate_counted_padding);
}

}  // namespace graphmill::to_coreml
