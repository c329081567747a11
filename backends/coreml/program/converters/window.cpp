#include "ops/window.h"

#include "backends/coreml/forms.h"
#include "backends/coreml/lowerings.h"
#include "backends/coreml/program/converters.h"
#include "lower/window.h"

namespace graphmill::to_coreml {
namespace {

using namespace lowering;
using ops::Window;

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

void convert_conv_transpose(MilCall& call) {
  object_unless(is_cropped_evenly(*call), "Core ML needs the same padding on both sides");
  if (!is_stored(*call->operand("weight"))) call.need(Target::IOS17, "it with a computed weight");
  convert_convolution(call);
  if (call->result().type().is_fixed()) call.set("output_shape", fixed(call->result().shape()));
}

void convert_pool(MilCall& call) {
  const Pool pool = pool_of(*call);
  if (call->is(ops::avg_pool)) call.set("exclude_padding_from_average", pool.excludes_padding);
  convert_window(call, pool.window);
  call.set("kernel_sizes", pool.window.kernel);
  call.set("ceil_mode", pool.rounds_up);
}

}  // namespace

void add_window_converters(MilConverters& converters) {
  converters.add({ops::conv}, convert_convolution);
  converters.add({ops::conv_transpose}, convert_conv_transpose);
  converters.add({ops::max_pool, ops::avg_pool}, convert_pool);
  add_window_lowerings(converters.lowerings);
}

}  // namespace graphmill::to_coreml
