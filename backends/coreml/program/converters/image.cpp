#include "backends/coreml/forms.h"
#include "backends/coreml/program/converters.h"
#include "ops/resize.h"
#include "ops/sampling.h"
#include "support/numbers.h"

namespace graphmill::to_coreml {
namespace {

void set_whole_scales(MilCall& call) {
  for (const auto& [name, axis] : {std::pair{"scale_factor_height", -2}, {"scale_factor_width", -1}}) {
    const double scale = ops::resize_scale(*call, call->rank() + axis).value_or(0);
    object_unless(scale >= 1 && scale == std::floor(scale), "Core ML needs a whole scale");
    call.set(name, truncated(scale));
  }
}

void convert_bilinear(MilCall& call) {
  const std::string_view mode = sampling_mode(*call);
  for (const int64_t axis : ops::resized_axes(*call))
    object_unless(ops::resizes_by_sizes(*call, axis), "Core ML samples by sizes, not by scales");
  const Shape sizes = sublist(call->result().shape(), -2);
  if (is_fixed(sizes)) {
    call.type = "resize_bilinear";
    call.set("target_size_height", sizes[0].value());
    call.set("target_size_width", sizes[1].value());
    return call.set("sampling_mode", mode);
  }
  if (!call->is_constant("sizes") && call.is_from(Target::IOS17) &&
      call->text("keep_aspect_ratio_policy") == "stretch" && call->ints("axes").empty()) {
    call.pass_as("shape", "sizes");
    call.set_constant("resized_dims", Tensor::scalar(2, DType::UInt32));
    call.set("interpolation_mode", "LINEAR");
    return call.set("sampling_mode", mode);
  }
  call.type = "upsample_bilinear";
  set_whole_scales(call);
  call.set("align_corners", mode == "STRICT_ALIGN_CORNERS");
  if (mode == "DEFAULT") call.need(Target::IOS16);
  if (call.is_from(Target::IOS16)) call.set("half_pixel_centers", mode == "UNALIGN_CORNERS");
}

void convert_resize(MilCall& call) {
  call.need_floats();
  call.need_rank(3, 4);
  const Ints axes = ops::resized_axes(*call);
  object_unless(!axes.empty() && axes[0] >= call->rank() - 2, "Core ML resizes only the last two axes");
  call.pass("x");
  if (call->text("mode") == "linear" && !call->flag("antialias")) return convert_bilinear(call);
  object_unless(call->text("mode") == "nearest" && repeats_pixels(*call), "Core ML has no such filter");
  call.type = "upsample_nearest_neighbor";
  set_whole_scales(call);
}

void convert_resample(MilCall& call) {
  call.need_floats();
  call.need_rank(4, 4);
  if (call->dtype("coordinates") == DType::Float16) call.need(Target::IOS16, "it with float16 coordinates");
  const std::string& mode = call->text("mode");
  const std::string& padding = call->text("padding_mode");
  object_unless(mode == "linear" || (mode == "nearest" && padding != "reflection"), "Core ML has no such filter");
  const std::string_view mirror = call->flag("align_corners") ? "reflection" : "symmetric";
  call.pass_all();
  call.set("sampling_mode", mode == "linear" ? "bilinear" : "nearest");
  call.set("padding_mode", padding == "zeros" ? "constant" : padding == "border" ? "border" : mirror);
  call.set("padding_value", 0.0);
  call.set("coordinates_mode", "normalized_minus_one_to_one");
  call.copy({"align_corners"});
}

}  // namespace

void add_image_converters(MilConverters& converters) {
  converters.add({ops::resize}, convert_resize);
  converters.add({ops::resample}, convert_resample);
}

}  // namespace graphmill::to_coreml
