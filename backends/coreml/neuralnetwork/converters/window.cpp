#include "lower/window.h"

#include "backends/coreml/forms.h"
#include "backends/coreml/lowerings.h"
#include "backends/coreml/neuralnetwork/converters.h"
#include "backends/coreml/neuralnetwork/weight_params.h"
#include "backends/coreml/weights.h"
#include "ops/algebra.h"
#include "ops/resize.h"
#include "support/numbers.h"

namespace graphmill::to_coreml {
namespace {

using ops::Window;

/// A line is an image of width 1.
Ints planar(Ints values, int64_t width) {
  values.resize(2, width);
  return values;
}

Field planar_padding(const Op& op, const Window& window) {
  if (!lowering::has_fixed_padding(window))
    return {"same", Fields{{"asymmetryMode", op.text("pad_type") == "same" ? "BOTTOM_RIGHT_HEAVY" : "TOP_LEFT_HEAVY"}}};
  const Ints before = planar(fixed(window.before), 0);
  const Ints after = planar(fixed(window.after), 0);
  const Fields borders = map(iota(0, 2), [&](int64_t axis) {
    return Field("borderAmounts", Fields{{"startEdgeSize", before[axis]}, {"endEdgeSize", after[axis]}});
  });
  return {"valid", Fields{{"paddingAmounts", borders}}};
}

Fields for_each_axis(const std::string& stem, const Ints& values) {
  return {{stem + "Depth", values[0]}, {stem + "Height", values[1]}, {stem + "Width", values[2]}};
}

Fields spatial_window(const Op& op, const Window& window) {
  Fields fields = for_each_axis("kernel", window.kernel).add(for_each_axis("stride", window.strides));
  if (!lowering::has_fixed_padding(window)) {
    object_unless(op.text("pad_type") == "same", "its layer has no same_lower padding");
    return fields.add({{"paddingType", "SAME"}});
  }
  const Ints amounts = lowering::interleaved(window.before, window.after);
  for (std::size_t i = 0; const char* side : {"Front", "Back", "Top", "Bottom", "Left", "Right"})
    fields.emplace_back(std::string("customPadding") + side, amounts[i++]);
  return fields;
}

/// Nothing if the weight has to be an input.
std::optional<Fields> kernel_weights(const Op& op) {
  const Value& weight = *op.operand("weight");
  if (op.rank() == 5 && !weight.constant()) return std::nullopt;
  if (op.is(ops::conv)) return weights_of(weight, 0);
  return weights_of(weight, op.integer("groups") == 1 ? std::optional<int64_t>(1) : std::nullopt);
}

Blob convert_convolution(Layers& layers) {
  layers.need_floats();
  layers.need_rank(3);
  const Window window = ops::window_of(*layers);
  const bool is_transposed = layers->is(ops::conv_transpose);
  object_unless(!is_transposed || is_cropped_evenly(*layers), "Core ML needs the same padding on both sides");
  const std::optional<Fields> weights = kernel_weights(*layers);
  const bool may_take_input = layers->rank() < 5 && !is_transposed && all_are(window.dilations, 1) &&
                              !layers->has("bias") && !is_stored(*layers->operand("weight"));
  object_unless(weights || may_take_input, "its layer needs a constant for its weight");

  const int64_t groups = layers->integer("groups");
  const Ints kernel = fixed(layers->shape("weight"));
  Fields parameters{{"outputChannels", is_transposed ? kernel[1] * groups : kernel[0]},
                    {"nGroups", groups},
                    {"isDeconvolution", is_transposed}};
  if (weights) parameters.emplace_back("weights", *weights);
  if (layers->has("bias")) parameters.add({{"hasBias", true}, {"bias", plain_weights(layers.need_constant("bias"))}});
  if (layers->rank() == 5) {
    parameters.add({{"inputChannels", is_transposed ? kernel[0] : kernel[1] * groups}});
    return layers.add("convolution3d", {layers["x"]},
                      parameters.add(spatial_window(*layers, window)).add(for_each_axis("dilation", window.dilations)));
  }
  parameters.add({{"kernelChannels", kernel[is_transposed ? 0 : 1]},
                  {"kernelSize", planar(window.kernel, 1)},
                  {"stride", planar(window.strides, 1)},
                  {"dilationFactor", planar(window.dilations, 1)},
                  planar_padding(*layers, window)});
  return layers.add_on_image("convolution", weights ? Blobs(layers["x"]) : Blobs{layers["x"], layers["weight"]},
                             parameters);
}

Blob convert_pool(Layers& layers) {
  layers.need_rank(3);
  const auto [window, rounds_up, excludes_padding] = pool_of(*layers);
  const bool averages = layers->is(ops::avg_pool);
  Fields parameters{
      {"type", averages ? "AVERAGE" : "MAX"},
      {layers->rank() == 5 ? "countExcludePadding" : "avgPoolExcludePadding", averages && excludes_padding}};
  if (layers->rank() == 5)
    return layers.add("pooling3d", {layers["x"]}, parameters.add(spatial_window(*layers, window)));
  parameters.add({{"kernelSize", planar(window.kernel, 1)},
                  {"stride", planar(window.strides, 1)},
                  rounds_up ? Field("includeLastPixel", Fields{{"paddingAmounts", planar(fixed(window.before), 0)}})
                            : planar_padding(*layers, window)});
  return layers.add_on_image("pooling", {layers["x"]}, parameters);
}

/// The factors of the last two axes, if both are whole.
std::optional<Ints> whole_scales(const Op& op) {
  Ints scales;
  for (const int64_t axis : iota(op.rank() - 2, op.rank())) {
    const double scale = ops::resize_scale(op, axis).value_or(0);
    if (scale < 1 || scale != std::floor(scale)) return std::nullopt;
    scales.push_back(truncated(scale));
  }
  return scales;
}

/// The layer rounds a scaled size down, so the factor must not fall short.
float least_factor(int64_t from, int64_t to) {
  const double exact = static_cast<double>(to) / static_cast<double>(from);
  const auto nearest = static_cast<float>(exact);
  return nearest < exact ? std::nextafter(nearest, HUGE_VALF) : nearest;
}

Blob convert_bilinear(Layers& layers) {
  const std::string_view sampling = sampling_mode(*layers);
  for (const int64_t axis : ops::resized_axes(*layers))
    object_unless(ops::resizes_by_sizes(*layers, axis), "Core ML samples by sizes, not by scales");
  const Shape sizes = sublist(layers->result().shape(), -2);
  if (is_fixed(sizes) && sampling != "UNALIGN_CORNERS") {
    const char* method = sampling == "DEFAULT" ? "UPSAMPLE_MODE" : "STRICT_ALIGN_ENDPOINTS_MODE";
    return layers.add("resizeBilinear", {layers["x"]},
                      {{"targetSize", fixed(sizes)}, {"mode", Fields{{"samplingMethod", method}}}});
  }
  Fields parameters{{"mode", "BILINEAR"}};
  if (sampling != "DEFAULT") {
    layers.need_ios14();
    parameters.emplace_back("linearUpsampleMode",
                            sampling == "UNALIGN_CORNERS" ? "ALIGN_CORNERS_FALSE" : "ALIGN_CORNERS_TRUE");
  }
  if (const std::optional<Ints> scales = whole_scales(*layers)) {
    parameters.emplace_back("scalingFactor", *scales);
  } else {
    const auto factors = map(Ints{-2, -1}, [&](int64_t axis) {
      return least_factor(layers->type().dim(axis).value(), sizes[axis + 2].value());
    });
    parameters.emplace_back("fractionalScalingFactor", Constant(Tensor::vector(factors)));
  }
  return layers.add("upsample", {layers["x"]}, parameters);
}

Blob convert_resize(Layers& layers) {
  layers.need_floats();
  layers.need_rank(3);
  const Ints axes = ops::resized_axes(*layers);
  object_unless(!axes.empty() && axes[0] >= layers->rank() - 2, "Core ML resizes only the last two axes");
  if (layers->text("mode") == "linear" && !layers->flag("antialias")) return convert_bilinear(layers);
  const std::optional<Ints> scales = whole_scales(*layers);
  object_unless(layers->text("mode") == "nearest" && repeats_pixels(*layers) && scales, "Core ML has no such filter");
  return layers.add("upsample", {layers["x"]}, {{"scalingFactor", *scales}, {"mode", "NN"}});
}

/// For a compression that the layer cannot hold.
Exprs expand_kernel(Rewriter& op) {
  const Value& weight = *op->operand("weight");
  if (!is_stored(weight) || kernel_weights(*op)) return {};
  return op.rebuild({{"weight", decompressed(weight)}});
}

/// `x` with `gaps[i] - 1` zeros between its elements along each spatial axis.
Expr spread(Expr x, const Ints& gaps) {
  for (int64_t axis = 2; const int64_t gap : gaps) {
    if (gap > 1) {
      const Dim size = x.dim(axis);
      const Expr places = positions(x.builder(), (size - 1) * gap + 1);
      Shape spare(x.rank(), 0);
      spare[axis] = 1;
      const Expr sources = ops::select(ops::equal(ops::mod(places, gap), 0), ops::floor_div(places, gap), -1);
      x = gathered(padded(x, Shape(x.rank(), 0), spare), sources, axis);
    }
    ++axis;
  }
  return x;
}

bool has_computed_kernel(const Op& op) { return !is_stored(*op.operand("weight")) && op.rank() < 5; }

/// A plain convolution is the only one that takes its weight as an input, and then it has no bias.
Exprs as_plain_convolution(Rewriter& op) {
  if (op["bias"]) return lowering::separate_bias(op);
  const Window window = ops::window_of(*op);
  Expr kernel = spread(op["weight"], window.dilations);
  if (op->is(ops::conv))
    return all_are(window.dilations, 1) ? Exprs() : op.rebuild({{"weight", kernel}}, {{"dilations", Ints()}});
  if (lowering::has_padding_attributes(*op)) return lowering::separate_cropping(op);

  const int64_t groups = op->integer("groups");
  const Shape taps = sublist(kernel.shape(), 2);
  const Shape turned = joined({groups * kernel.dim(1), kernel.dim(0) / groups}, taps);
  kernel = reshaped(moved_axis(reshaped(kernel, {groups, kernel.dim(0) / groups, kernel.dim(1), -1}), 1, 2), turned);
  for (const int64_t axis : iota(2, kernel.rank())) kernel = reversed(kernel, axis);
  const Shape margins = map(taps, [](const Dim& size) { return size - 1; });
  return ops::conv({spread(op["x"], window.strides), kernel},
                   {{"groups", groups}, {"pad", lowering::interleaved(margins, margins)}});
}

}  // namespace

void add_window_converters(LayerConverters& converters) {
  converters.add({ops::conv, ops::conv_transpose}, convert_convolution);
  converters.add({ops::max_pool, ops::avg_pool}, convert_pool);
  converters.add({ops::resize}, convert_resize);

  LoweringTable& lowerings = converters.lowerings;
  lowerings.add({ops::conv, ops::conv_transpose}, expand_kernel);
  lowerings.add_if({ops::conv, ops::conv_transpose}, has_computed_kernel, as_plain_convolution);
  add_window_lowerings(lowerings);
}

}  // namespace graphmill::to_coreml
