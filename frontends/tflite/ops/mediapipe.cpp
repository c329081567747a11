#include "frontends/tflite/ops/geometry.h"
#include "ops/algebra.h"
#include "ops/coordinates.h"
#include "ops/linear.h"
#include "ops/reduction.h"
#include "ops/sampling.h"

// MediaPipe's custom ops.
namespace graphmill::from_tflite {
namespace {

Expr transposed_convolution_with_bias(const Node& node) {
  const Expr x = node.input(0);
  const Expr weight = node.input(1);
  const layers::Geometry geometry = geometry_of(node);
  const Shape sizes = map(iota(1, 3), [&](int64_t axis) {
    const int64_t stride = geometry.strides.at(axis - 1);
    require(stride > 0, "a stride cannot be {}", stride);
    const Dim last = x.dim(axis) - 1;
    const Dim padding = geometry.is_same ? max(weight.dim(axis) - (last - last / stride * stride) - 1, 0) : 0;
    return last * stride + weight.dim(axis) - padding;
  });
  return layers::transposed_convolution(x, moved_axis(weight, 0, 2), node.input(2), shape_value(*node.builder, sizes),
                                        geometry);
}

int64_t side_of_windows(const Node& node) {
  const Ints window = spatial_options(node, "filter");
  require(window.size() == 2 && window[0] == window[1] && window == spatial_options(node, "stride"),
          "only square windows that do not overlap are supported");
  return window[0];
}

/// Its second result is the place of each maximum within its window. A tenth is added, to survive as a float.
Exprs max_pool_with_places(const Node& node) {
  const int64_t side = side_of_windows(node);
  const Expr deep = layers::space_to_depth(node.input(0), side);
  const Expr windows = reshaped(deep, joined(sublist(deep.shape(), 0, 3), {side * side, node.input(0).dim(3)}));
  return {layers::max_pool(node.input(0), {side, side}, geometry_of(node)),
          cast_to(ops::reduce_argmax({windows}, {{"axis", 3}}), DType::Float32) + 0.1};
}

Expr max_unpool(const Node& node) {
  const int64_t side = side_of_windows(node);
  const Expr x = node.input(0);
  const Expr places = unsqueezed(positions_as(*node.builder, Dim(side) * side, DType::Int32), {1});
  const Expr windows =
      ops::select(ops::equal(unsqueezed(cast_to(node.input(1), DType::Int32), {3}), places), unsqueezed(x, {3}), 0);
  return layers::depth_to_space(reshaped(windows, joined(sublist(x.shape(), 0, 3), {x.dim(3) * side * side})), side);
}

Expr floats(const Node& node, const Ints& shape, const Reals& values) {
  return node.builder->constant(Tensor::of(shape, values).cast(DType::Float32));
}

/// The [1, 4, 4] matrix from the pixels of a crop to those of the image. The crop is the box around some landmarks,
/// when the image is turned so that two others lie at a given angle.
Expr matrix_of_crop(const Node& node) {
  require(node.has("scale_x"), "only version 2 of this op is supported");
  const Expr points = sliced(reshaped(node.input(0), {-1, 3}), 1, 0, 2);
  const Expr line =
      gathered(points, node.integer("right_rotation_idx"), 0) - gathered(points, node.integer("left_rotation_idx"), 0);
  const Expr direction = line / ops::reduce_l2_norm(line);
  const double cosine = std::cos(node.real("target_rotation_radians"));
  const double sine = std::sin(node.real("target_rotation_radians"));
  // Its columns are the axes of the crop.
  const Expr axes =
      ops::matmul(floats(node, {2, 2, 2}, {cosine, sine, sine, -cosine, -sine, cosine, cosine, sine}), direction);
  const Expr turned = ops::matmul(gathered(points, node.ints("subset_idxs"), 0), axes);
  const Expr low = reduced(ops::reduce_min, turned, {0});
  const Expr high = reduced(ops::reduce_max, turned, {0});
  const Expr size = (high - low) * floats(node, {2}, {node.real("scale_x"), node.real("scale_y")});
  const Expr corner = ops::matmul({axes, (low + high - size) * 0.5}, {{"transpose_y", true}});
  const Expr steps = axes * (size / floats(node, {2}, {node.real("output_width"), node.real("output_height")}));
  const Expr top = concatenated({steps, floats(node, {2, 1}, {0, 0}), corner}, 1);
  return unsqueezed(concatenated({top, floats(node, {2, 4}, {0, 0, 1, 0, 0, 0, 0, 1})}, 0), {0});
}

/// Applies such a matrix to [..., 2].
Expr mapped(const Expr& points, const Expr& matrix) {
  require(matrix.shape() == Shape{1, 4, 4}, "only version 2 of this op is supported");
  const Expr top = sliced(squeezed(matrix, {0}), 0, 0, 2);
  return ops::matmul({points, sliced(top, 1, 0, 2)}, {{"transpose_y", true}}) + gathered(top, 3, 1);
}

Expr transform_landmarks(const Node& node) {
  const Expr points = node.input(0);
  const Expr flat = mapped(sliced(points, -1, 0, 2), node.input(1));
  return points.dim(-1) == 2 ? flat : concatenated({flat, sliced(points, -1, 2, to_the_end)}, -1);
}

Expr transform_image(const Node& node) {
  Builder& builder = *node.builder;
  const Expr image = node.input(0);
  const Shape crop{1, node.count("output_height"), node.count("output_width")};
  const auto centres = [&](int64_t axis) {
    return expanded(along(positions_as(builder, crop[axis], DType::Float32), axis, 3), crop) + 0.5;
  };
  const Expr places = mapped(stacked({centres(2), centres(1)}, -1), node.input(1)) - 0.5;
  const Exprs pixels{gathered(places, 1, -1), gathered(places, 0, -1)};
  const auto is_inside = [&](int64_t axis) {
    return (pixels[axis] >= 0) & (pixels[axis] <= size_as(builder, image.dim(axis + 1) - 1, DType::Float32));
  };
  const Expr samples = ops::sampled(moved_axis(image, -1, 1), pixels, "linear", "border", true);
  return moved_axis(ops::select(unsqueezed(is_inside(0) & is_inside(1), {1}), samples, 0), 1, -1);
}

}  // namespace

void add_mediapipe_importers(ImporterTable& table) {
  table.add("Convolution2DTransposeBias", transposed_convolution_with_bias);
  table.add("MaxPoolingWithArgmax2D", max_pool_with_places);
  table.add("MaxUnpooling2D", max_unpool);
  table.add("Landmarks2TransformMatrix", matrix_of_crop);
  table.add("TransformLandmarks", transform_landmarks);
  table.add("TransformTensorBilinear", transform_image);
}

}  // namespace graphmill::from_tflite
