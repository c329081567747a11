#include "frontends/coreml/neuralnetwork/layer.h"
#include "ops/algebra.h"
#include "ops/layout.h"
#include "ops/reduction.h"
#include "support/text.h"

namespace graphmill::from_coreml {
namespace {

using namespace ops;

/// How a window slides, in the words of an ML Program.
struct Geometry {
  Ints kernel;
  Ints strides;
  Ints dilations;
  std::string pad_type = "custom";
  Ints pad;

  Layer::Arguments arguments(const Expr& x, const Layer::Arguments& more) const {
    return joined({{"x", x},
                   {"kernel_sizes", kernel},
                   {"strides", strides},
                   {"dilations", dilations},
                   {"pad_type", pad_type},
                   {"pad", pad}},
                  more);
  }
};

Geometry planar_geometry(const Message& p) {
  Geometry geometry{p.sizes("kernelSize", {3, 3}), p.sizes("stride", {1, 1}), {1, 1}};
  geometry.pad = border_amounts(p["valid"]["paddingAmounts"]);
  if (p.has("same")) geometry.pad_type = p["same"].word("asymmetryMode") == "TOP_LEFT_HEAVY" ? "same_lower" : "same";
  return geometry;
}

Ints for_each_axis(const Message& p, const std::string& stem) {
  return {p.size(stem + "Depth"), p.size(stem + "Height"), p.size(stem + "Width")};
}

Geometry spatial_geometry(const Message& p) {
  Geometry geometry{
      for_each_axis(p, "kernel"), for_each_axis(p, "stride"), {1, 1, 1}, lower_case(p.word("paddingType"))};
  for (const char* side : {"Front", "Back", "Top", "Bottom", "Left", "Right"})
    geometry.pad.push_back(p.size(std::string("customPadding") + side));
  return geometry;
}

/// An ML Program's deconvolution cannot cut the odd element at the start.
void spell_out_cropping(Geometry& geometry, const Expr& x, const Ints& output) {
  geometry.pad_type = "custom";
  for (std::size_t i = 0; i < geometry.kernel.size(); ++i) {
    const Dim size = x.shape()[i + 2];
    const Dim full = (size - 1) * geometry.strides[i] + (geometry.kernel[i] - 1) * geometry.dilations[i] + 1;
    const int64_t excess = (full - (output.empty() ? size * geometry.strides[i] : output[i])).value();
    geometry.pad[2 * i] = (std::max<int64_t>(excess, 0) + 1) / 2;
    geometry.pad[2 * i + 1] = excess - geometry.pad[2 * i];
  }
}

Expr convolved(const Layer& layer, const Expr& x, Geometry geometry, int64_t input_channels) {
  const int64_t groups = layer->size("nGroups", 1);
  const int64_t outputs = layer->size("outputChannels");
  const bool is_transposed = layer->flag("isDeconvolution");
  require(outputs % groups == 0, "{} groups do not divide {} output channels", groups, outputs);
  const Ints shape = joined(
      is_transposed ? Ints{input_channels, outputs / groups} : Ints{outputs, input_channels / groups}, geometry.kernel);
  const Expr weight = layer.input_count() > 1 ? layer[1] : layer.weights("weights", shape, is_transposed ? 1 : 0);
  Layer::Arguments more{{"weight", weight}, {"bias", layer.bias({outputs})}, {"groups", groups}};
  if (!is_transposed) return layer.as_op("conv", geometry.arguments(x, more))[0];

  const Ints output = layer->sizes("outputShape");
  require(x.rank() == weight.rank() && (output.empty() || output.size() == geometry.kernel.size()),
          "outputShape {} and the kernel {} do not fit {}", output, geometry.kernel, x.type());
  if (!output.empty()) more.emplace_back("output_shape", joined({0, 0}, output));
  if (geometry.pad_type == "same_lower") spell_out_cropping(geometry, x, output);
  return layer.as_op("conv_transpose", geometry.arguments(x, more))[0];
}

Expr convolution(const Layer& layer) {
  Geometry geometry = planar_geometry(*layer);
  geometry.dilations = layer->sizes("dilationFactor", {1, 1});
  const int64_t groups = layer->flag("isDeconvolution") ? 1 : layer->size("nGroups", 1);
  return on_images(
      layer[0], [&](const Expr& x) { return convolved(layer, x, geometry, layer->size("kernelChannels") * groups); });
}

Expr convolution_3d(const Layer& layer) {
  Geometry geometry = spatial_geometry(*layer);
  geometry.dilations = for_each_axis(*layer, "dilation");
  return convolved(layer, layer[0], geometry, layer->size("inputChannels"));
}

Expr pooled(const Layer& layer, const Expr& x, const Geometry& geometry, bool excludes_padding,
            bool rounds_up = false) {
  const std::string_view type = layer->word("type");
  return layer.as_op(
      type == "MAX"  ? "max_pool"
      : type == "L2" ? "l2_pool"
                     : "avg_pool",
      geometry.arguments(x, {{"exclude_padding_from_average", excludes_padding}, {"ceil_mode", rounds_up}}))[0];
}

Expr pooled_globally(const Layer& layer, int64_t axes) {
  const std::string_view type = layer->word("type");
  return reduced(type == "MAX" ? reduce_max : type == "L2" ? reduce_l2_norm : reduce_mean, layer[0], iota(-axes, 0));
}

Expr pooling(const Layer& layer) {
  if (layer->flag("globalPooling")) return pooled_globally(layer, 2);
  Geometry geometry = planar_geometry(*layer);
  const bool rounds_up = layer->has("includeLastPixel");
  const Ints pad = (*layer)["includeLastPixel"].sizes("paddingAmounts", {0, 0});
  if (rounds_up) geometry.pad = picked(pad, {0, 0, 1, 1});
  return on_images(layer[0], [&](const Expr& x) {
    return pooled(layer, x, geometry, layer->flag("avgPoolExcludePadding"), rounds_up);
  });
}

Expr padding(const Layer& layer) {
  const std::string_view mode = layer->has("reflection")    ? "reflect"
                                : layer->has("replication") ? "replicate"
                                                            : "constant";
  return layer.as_op("pad", {{"x", layer[0]},
                             {"pad", border_amounts((*layer)["paddingAmounts"])},
                             {"mode", mode},
                             {"constant_val", (*layer)["constant"].real("value")}})[0];
}

/// With a second input, it takes as much as that has.
Expr crop(const Layer& layer) {
  Expr x = layer[0];
  const Ints margins = border_amounts((*layer)["cropAmounts"]);
  const Ints offset = layer->sizes("offset", {0, 0});
  for (const int64_t i : {0, 1}) {
    const int64_t axis = i - 2;
    x = layer.input_count() > 1 ? sliced(x, axis, offset[i], offset[i] + layer.input(1).dim(axis))
                                : sliced(x, axis, margins[2 * i], x.dim(axis) - margins[2 * i + 1]);
  }
  return x;
}

Expr upsample(const Layer& layer) {
  Reals factors = layer->elements("fractionalScalingFactor").load().values<double>();
  if (factors.empty()) factors = Tensor::vector(layer->sizes("scalingFactor", {1, 1})).values<double>();
  require(factors.size() == 2, "needs two factors, not {}", factors.size());
  const std::string_view grid = layer->word("linearUpsampleMode");
  return on_images(layer[0], [&](const Expr& x) {
    return layer.as_op(layer->word("mode") == "NN" ? "upsample_nearest_neighbor" : "upsample_bilinear",
                       {{"x", x},
                        {"scale_factor_height", factors[0]},
                        {"scale_factor_width", factors[1]},
                        {"align_corners", grid == "ALIGN_CORNERS_TRUE"},
                        {"half_pixel_centers", grid == "ALIGN_CORNERS_FALSE"}})[0];
  });
}

std::string_view sampling_mode(const Layer& layer) {
  const std::string_view method = (*layer)["mode"].word("samplingMethod");
  if (method == "STRICT_ALIGN_ENDPOINTS_MODE") return "strict_align_corners";
  return method == "ALIGN_ENDPOINTS_MODE" ? "align_corners" : method == "UPSAMPLE_MODE" ? "default" : "offset_corners";
}

Expr resize_bilinear(const Layer& layer) {
  const Ints sizes = layer->sizes("targetSize", {1, 1});
  return on_images(layer[0], [&](const Expr& x) {
    return layer.as_op("resize_bilinear", {{"x", x},
                                           {"target_size_height", sizes[0]},
                                           {"target_size_width", sizes[1]},
                                           {"sampling_mode", sampling_mode(layer)}})[0];
  });
}

Exprs crop_resize(const Layer& layer) {
  const Ints sizes = layer->sizes("targetSize", {1, 1});
  return layer.as_op("crop_resize", {{"x", squeezed(layer.sequence(0), {0})},
                                     {"roi", layer.sequence(1)},
                                     {"target_height", sizes[0]},
                                     {"target_width", sizes[1]},
                                     {"normalized_coordinates", layer->flag("normalizedCoordinates")},
                                     {"spatial_scale", layer->real("spatialScale")},
                                     {"box_coordinate_mode", (*layer)["boxIndicesMode"].word("boxMode")},
                                     {"sampling_mode", sampling_mode(layer)}});
}

Expr reorganise(const Layer& layer) {
  const std::string_view mode = layer->word("mode");
  const OpDef& def = mode == "SPACE_TO_DEPTH"   ? space_to_depth
                     : mode == "DEPTH_TO_SPACE" ? depth_to_space
                                                : pixel_shuffle;
  return on_images(layer[0], [&](const Expr& x) { return def({x}, {{"block_size", layer->size("blockSize")}}); });
}

/// Further inputs take the place of its parameters.
Exprs suppression(const Layer& layer) {
  Layer::Arguments limits{{"iou_threshold", layer->real("iouThreshold")},
                          {"score_threshold", layer->real("scoreThreshold")},
                          {"max_boxes", layer->size("maxBoxes")}};
  for (const int64_t i : iota(2, std::min<int64_t>(layer.input_count(), 5))) limits[i - 2].value = Exprs(layer[i]);
  return layer.as_op(
      "non_maximum_suppression",
      joined({{"boxes", layer[0]}, {"scores", layer[1]}, {"per_class_suppression", layer->flag("perClassSuppression")}},
             limits));
}

}  // namespace

void add_image_layers(LayerTable& table) {
  table["convolution"] = convolution;
  table["convolution3d"] = convolution_3d;
  table["pooling"] = pooling;
  table["pooling3d"] = [](const Layer& layer) {
    return pooled(layer, layer[0], spatial_geometry(*layer), layer->flag("countExcludePadding"));
  };
  table["globalPooling3d"] = [](const Layer& layer) { return pooled_globally(layer, 3); };
  table["padding"] = padding;
  table["crop"] = crop;
  table["upsample"] = upsample;
  table["resizeBilinear"] = resize_bilinear;
  table["cropResize"] = crop_resize;
  table["reorganizeData"] = reorganise;
  table["NonMaximumSuppression"] = suppression;
}

}  // namespace graphmill::from_coreml
