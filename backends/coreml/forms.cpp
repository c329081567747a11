#include "backends/coreml/forms.h"

#include "lower/empty_tensors.h"
#include "lower/non_negative.h"
#include "lower/objection.h"
#include "lower/window.h"
#include "ops/indexing.h"
#include "ops/resize.h"

namespace graphmill::to_coreml {
namespace {

const std::string& transformation(const Op& op) { return op.text("coordinate_transformation_mode"); }

}  // namespace

bool all_are(const Ints& values, int64_t value) { return std::ranges::count(values, value) == std::ssize(values); }

bool is_placeholder(const Value* value) { return value->constant() && lowering::is_empty(value); }

bool has_non_negative_operands(const Op& op) {
  return std::ranges::all_of(
      op.operands(), [](const Value* x) { return lowering::is_non_negative(*x) || lowering::is_magnitude(*x); });
}

bool other_axes_agree(const Op& op) {
  Shape sizes = op.shape("indices");
  sizes[op.axis()] = 1;
  if (op.is(ops::scatter_along_axis) && !is_fixed(sizes)) return false;
  sizes[op.axis()] = op.shape()[op.axis()];
  return sizes == op.shape();
}

bool is_cropped_evenly(const Op& op) {
  const ops::Window window = ops::window_of(op);
  return window.before == window.after && all_are(op.ints("output_padding"), 0);
}

Pool pool_of(const Op& op) {
  ops::Window window = ops::window_of(op);
  object_unless(all_are(window.dilations, 1), "Core ML's pools have no dilation");
  const bool overhangs = lowering::overhangs(window);
  const bool counts_padding = op.is(ops::avg_pool) && !op.flag("exclude_padding_from_average");
  object_unless(!counts_padding || !overhangs || !lowering::is_padded(window),
                "Core ML would count the overhang as padding");
  const bool rounds_up = !is_fixed(window.overhang);
  for (std::size_t axis = 0; axis < window.kernel.size(); ++axis) {
    const bool is_plain =
        axis < 2 && window.before[axis] == window.after[axis] && window.strides[axis] <= window.kernel[axis];
    object_unless(!rounds_up || is_plain, "Core ML's ceil_mode does not cover this window");
    if (!rounds_up) window.after[axis] = window.after[axis] + window.overhang[axis];
  }
  return {window, rounds_up, !counts_padding || overhangs};
}

bool repeats_pixels(const Op& op) {
  const std::string& mode = transformation(op);
  const std::string& rounding = op.text("nearest_mode");
  if (mode == "asymmetric" || mode == "tf_half_pixel_for_nn") return rounding == "floor";
  return mode.find("half_pixel") != std::string::npos && rounding.starts_with("round");
}

std::string_view sampling_mode(const Op& op) {
  const std::string& mode = transformation(op);
  if (mode == "align_corners") return "STRICT_ALIGN_CORNERS";
  if (mode == "asymmetric") return "DEFAULT";
  // PyTorch's way differs where one pixel is left.
  const auto keeps_several = [&](int64_t axis) {
    return surely_at_most(2, op.result().shape()[axis]) || ops::resize_scale(op, axis) > 1;
  };
  const bool is_half_pixel = mode == "half_pixel" || (mode == "pytorch_half_pixel" &&
                                                      std::ranges::all_of(ops::resized_axes(op), keeps_several));
  object_unless(is_half_pixel, "Core ML has no {} sampling", mode);
  return "UNALIGN_CORNERS";
}

}  // namespace graphmill::to_coreml
