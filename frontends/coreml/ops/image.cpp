#include "frontends/coreml/node.h"
#include "ops/algebra.h"
#include "ops/batch_blocks.h"
#include "ops/linear.h"
#include "ops/resize.h"
#include "ops/sampling.h"
#include "ops/shaping.h"
#include "support/numbers.h"
#include "support/text.h"

namespace graphmill::from_coreml {
namespace {

using namespace ops;

Attributes method(std::string_view mode, std::string_view coordinates, std::string_view rounding = "floor") {
  return {{"mode", mode}, {"coordinate_transformation_mode", coordinates}, {"nearest_mode", rounding}};
}

/// `sizes` are for the last axes.
Expr resized(const Expr& x, const Expr& sizes, const Attributes& how, const Expr& roi = {}) {
  return resize({x, {}, sizes, roi}, joined(how, {{"axes", iota(x.rank() - std::ssize(sizes->elements()), x.rank())}}));
}

Expr nearest(const Expr& x, const Expr& sizes) {
  return resized(x, sizes, method("nearest", "half_pixel", "round_prefer_ceil"));
}

Expr interpolated(const Expr& x, const Expr& sizes, const std::string& sampling) {
  if (sampling == "default") return resized(x, sizes, method("linear", "asymmetric"));
  if (sampling == "unalign_corners") return resized(x, sizes, method("linear", "half_pixel"));
  const bool has_single = contains(sizes->elements(), 1);
  if (sampling == "strict_align_corners" || (sampling == "align_corners" && !has_single))
    return resized(x, sizes, method("linear", "align_corners"));
  require(sampling == "align_corners" || sampling == "offset_corners", "the sampling mode {} is unknown",
          quote(sampling));
  // Both spread the samples evenly over a part of the axis, and put a single one in its middle.
  const Expr margin = (sampling == "offset_corners" ? 0.5 : 0.0) / cast_to(sizes, DType::Float32);
  return resized(x, sizes, method("linear", "tf_crop_and_resize"), concatenated({margin, 1 - margin}, 0));
}

Expr target_sizes(const Node& node) {
  return node.builder().ints({node.integer("target_size_height", 1), node.integer("target_size_width", 1)});
}

/// The factors give only the sizes, rounded down. It is the sizes that say where the samples fall.
Expr scaled_sizes(const Node& node) {
  const Expr x = node["x"];
  const auto scaled = [&](int64_t axis, std::string_view name) {
    const double factor = node.real(name, 1);
    require(factor > 0 && factor < largest_dim, "{} cannot be {}", name, factor);
    if (factor == std::floor(factor)) return shape_value(node.builder(), {x.dim(axis) * truncated(factor)});
    return cast_to(cast_to(shape_value(node.builder(), {x.dim(axis)}), DType::Float32) * factor, DType::Int64);
  };
  return concatenated({scaled(-2, "scale_factor_height"), scaled(-1, "scale_factor_width")}, 0);
}

Expr upsample_bilinear(const Node& node) {
  const char* unaligned = node.flag("half_pixel_centers", true) ? "unalign_corners" : "default";
  return interpolated(node["x"], scaled_sizes(node),
                      node.flag("align_corners", true) ? "strict_align_corners" : unaligned);
}

Expr any_resize(const Node& node) {
  const Expr sizes = sliced(node.positions("shape"), 0, -node.integer("resized_dims"), to_the_end);
  const std::string sampling = node.word("sampling_mode", "default");
  require(!contains(sizes->elements(), 0), "a size of 0 is not supported");
  if (node.word("interpolation_mode", "linear") == "linear") return interpolated(node["x"], sizes, sampling);
  require(sampling == "default", "Core ML does not define nearest neighbours with {}", quote(sampling));
  return nearest(node["x"], sizes);
}

/// Core ML's reflection is about the centres of the outer pixels and its symmetric padding about their edges, whatever
/// `align_corners` says. In our `resample`, that one flag settles both.
Expr sample(const Node& node, const Expr& given) {
  const Expr x = node.wide("x");
  const std::string padding = node.word("padding_mode");
  const std::string range = node.word("coordinates_mode");
  const bool mirrors = padding == "reflection" || padding == "symmetric";
  const bool given_aligned = node.flag("align_corners");
  const bool aligned = mirrors ? padding == "reflection" : given_aligned;

  Expr grid = cast_to(given, x.dtype());
  if (range == "normalized_zero_to_one") grid = grid * 2 - 1;
  if (range == "unnormalized" || aligned != given_aligned) {
    const Expr sizes = cast_to(shape_value(node.builder(), {x.dim(3), x.dim(2)}), x.dtype());
    if (range != "unnormalized") grid = given_aligned ? (grid + 1) * ((sizes - 1) / 2) : ((grid + 1) * sizes - 1) / 2;
    grid = aligned ? grid * (2 / maximum(sizes - 1, 1)) - 1 : (grid * 2 + 1) / sizes - 1;
  }
  const std::string mode = node.word("sampling_mode");
  const double outside = padding == "constant" ? node.real("padding_value", 0) : 0;
  const Expr y = resample({outside == 0 ? x : x - outside, grid}, {{"mode", mode == "bilinear" ? "linear" : mode},
                                                                   {"padding_mode", mirrors ? "reflection"
                                                                                    : padding == "constant" ? "zeros"
                                                                                                            : padding},
                                                                   {"align_corners", aligned}});
  return outside == 0 ? y : y + outside;
}

Expr affine_sample(const Node& node) {
  Builder& builder = node.builder();
  const Shape plane{node.integer("output_height"), node.integer("output_width")};
  const auto ramp = [&](int64_t axis) {
    const double step = 2.0 / static_cast<double>(std::max<int64_t>(plane[axis].value() - 1, 1));
    return expanded(along(cast_to(positions(builder, plane[axis]), DType::Float32) * step - 1, axis, 2), plane);
  };
  const Expr points = stacked({ramp(1), ramp(0), full(builder, plane, 1, DType::Float32)}, -1);
  const Expr matrices = reshaped(cast_to(node["transform_matrix"], DType::Float32), {-1, 1, 2, 3});
  return sample(node, expanded(matmul({points, matrices}, {{"transpose_y", true}}), {node["x"].dim(0), 1, 1, 1}));
}

Ints numbers(const Node& node, std::string_view name, std::size_t count, int64_t least) {
  Ints list = node.ints(name);
  require(list.size() == count && std::ranges::min(list) >= least, "{} cannot be {}", name, list);
  return list;
}

/// `margins` are top, bottom, left and right.
Expr cropped(const Expr& x, const Ints& margins) {
  const Expr rows = sliced(x, -2, margins[0], x.dim(-2) - margins[1]);
  return sliced(rows, -1, margins[2], x.dim(-1) - margins[3]);
}

Expr space_to_batch(const Node& node) {
  const Ints block = numbers(node, "block_shape", 2, 1);
  const Ints pad = numbers(node, "paddings", 4, 0);
  require(node["x"].rank() == 4, "takes an image, not {}", node["x"].type());
  const Expr x = padded(node["x"], {pad[0], pad[2]}, {pad[1], pad[3]});
  return ops::space_to_batch({x}, {{"block_shape", joined({1}, block)}});
}

Expr batch_to_space(const Node& node) {
  const Ints block = numbers(node, "block_shape", 2, 1);
  const Expr whole = ops::batch_to_space({node["x"]}, {{"block_shape", joined({1}, block)}});
  return cropped(whole, numbers(node, "crops", 4, 0));
}

}  // namespace

void add_image_importers(ImporterTable& table) {
  table["resize"] = any_resize;
  table["upsample_bilinear"] = upsample_bilinear;
  table["upsample_nearest_neighbor"] = [](const Node& node) {
    return resized(node["x"], scaled_sizes(node), method("nearest", "asymmetric"));
  };
  table["resize_nearest_neighbor"] = [](const Node& node) { return nearest(node["x"], target_sizes(node)); };
  table["resize_bilinear"] = [](const Node& node) {
    return interpolated(node["x"], target_sizes(node), node.word("sampling_mode", "default"));
  };
  table["resample"] = [](const Node& node) { return sample(node, node["coordinates"]); };
  table["affine"] = affine_sample;
  table["crop"] = [](const Node& node) {
    return cropped(node["x"], joined(numbers(node, "crop_height", 2, 0), numbers(node, "crop_width", 2, 0)));
  };
  table["space_to_batch"] = space_to_batch;
  table["batch_to_space"] = batch_to_space;
}

}  // namespace graphmill::from_coreml
