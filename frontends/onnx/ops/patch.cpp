#include "frontends/onnx/table.h"
#include "ops/coordinates.h"
#include "ops/indexing.h"
#include "ops/reduction.h"
#include "ops/sampling.h"
#include "ops/shaping.h"
#include "ops/window.h"

// Ops that take the patches of an image apart, or put them back.
namespace graphmill::from_onnx {
namespace {

/// One spatial axis of a sliding window.
struct Slide {
  Slide(const Node& node, int64_t axis, int64_t count)
      : stride(spatial(node, "strides", count, 1)[axis]),
        dilation(spatial(node, "dilations", count, 1)[axis]),
        before(spatial(node, "pads", 2 * count, 0)[axis]),
        after(spatial(node, "pads", 2 * count, 0)[axis + count]) {}

  /// What a tap of a window sees.
  Expr place(const Expr& window, const Expr& tap) const { return window * stride + tap * dilation - before; }

  int64_t stride;
  int64_t dilation;
  int64_t before;
  int64_t after;
};

/// Samples what each tap sees, and mixes those with a convolution of size 1.
Expr deform_conv(Node& node) {
  Builder& builder = node.builder();
  const Expr x = node.input(0);
  const Expr weight = node.input(1);
  require(x.rank() > 2 && weight.rank() == x.rank() && node.input(2).rank() == x.rank(),
          "the weight {} and the offsets {} do not fit {}", weight.shape(), node.input(2).shape(), x.type());
  const int64_t count = x.rank() - 2;
  const int64_t groups = node.integer("offset_group", 1);
  require(groups > 0, "offset_group cannot be {}", groups);
  const Shape kernel = sublist(weight.shape(), 2);
  const Shape output = sublist(node.input(2).shape(), 2);
  const Dim images = x.dim(0) * groups;
  const Expr offsets = reshaped(node.input(2), {images, product(kernel), count, product(output)});
  const auto coordinate = [&](const Shape& sizes, int64_t axis) {
    const Expr rows =
        ops::floor_div(positions(builder, product(sizes)), size_value(builder, product(sublist(sizes, axis + 1))));
    return ops::mod(rows, size_value(builder, sizes[axis]));
  };
  const Exprs pixels = map(iota(0, count), [&](int64_t axis) {
    const Expr place =
        Slide(node, axis, count).place(coordinate(output, axis), unsqueezed(coordinate(kernel, axis), {1}));
    const DType wide = coordinate_type(x.dtype());
    return cast_to(gathered(offsets, axis, 2), wide) + cast_to(place, wide);
  });
  Expr seen = ops::sampled(reshaped(x, joined({images, x.dim(1) / groups}, sublist(x.shape(), 2))), pixels, "linear");
  if (const Expr mask = node.optional_input(4))
    seen = seen * reshaped(mask, {images, 1, product(kernel), product(output)});
  return ops::conv({reshaped(seen, joined({x.dim(0), x.dim(1) * product(kernel)}, output)),
                    reshaped(weight, joined({weight.dim(0), weight.dim(1) * product(kernel)}, Shape(count, 1))),
                    node.optional_input(3)},
                   {{"groups", node.integer("group", 1)}});
}

/// Adds each element of [batch, channels * taps, windows] to the pixel that its tap sees.
Expr col2im(Node& node) {
  Builder& builder = node.builder();
  const Expr image = node.input(1);
  const Expr block = node.input(2);
  const int64_t count = image.dim(0).value();
  require(count > 0 && count <= 32, "image_shape cannot have {} entries", count);
  Expr tap = unsqueezed(positions_below(ops::reduce_prod(block)), {1});
  Expr window = positions(builder, node.input(0).dim(2));
  const Expr x = reshaped(node.input(0), {node.input(0).dim(0), -1, tap.dim(0), window.dim(0)});
  Expr pixel = builder.scalar(0, DType::Int64);
  Expr pixels = builder.scalar(1, DType::Int64);
  Expr is_inside = builder.scalar(1, DType::Bool);
  for (int64_t axis = count - 1; axis >= 0; --axis) {
    const Slide slide(node, axis, count);
    const Expr size = gathered(image, axis, 0);
    const Expr taps = gathered(block, axis, 0);
    const Expr windows =
        ops::floor_div(size + (slide.before + slide.after - 1) - (taps - 1) * slide.dilation, slide.stride) + 1;
    const Expr place = slide.place(ops::mod(window, windows), ops::mod(tap, taps));
    is_inside = is_inside & (place >= 0) & (place < size);
    pixel = pixel + ops::clip(place, 0, size - 1) * pixels;
    pixels = pixels * size;
    window = ops::floor_div(window, windows);
    tap = ops::floor_div(tap, taps);
  }
  const Expr planes = shape_value(builder, sublist(x.shape(), 0, 2));
  const Expr updates = reshaped(ops::select(is_inside, x, 0), {x.dim(0), x.dim(1), -1});
  const Expr blank = ops::fill(concatenated({planes, unsqueezed(pixels, {0})}, 0), Tensor::scalar(0, x.dtype()));
  const Expr targets = ops::broadcast_to(reshaped(pixel, {-1}), ops::shape(updates));
  return ops::reshape(ops::scatter_along_axis({blank, targets, updates}, {{"axis", 2}, {"mode", "add"}}),
                      concatenated({planes, image}, 0));
}

/// As in onnxruntime, the indices count through the whole result, whatever its shape.
Expr max_unpool(Node& node) {
  const Expr x = node.input(0);
  const int64_t count = x.rank() - 2;
  require(count > 0 && node.has("kernel_shape"), "needs an image and a kernel_shape");
  Shape sizes = x.shape();
  for (const int64_t axis : iota(0, count)) {
    const Slide slide(node, axis, count);
    sizes[axis + 2] = (sizes[axis + 2] - 1) * slide.stride - slide.before - slide.after +
                      spatial(node, "kernel_shape", count, 1)[axis];
  }
  const Expr shape = node.optional_input(2) ? node.input(2) : shape_value(node.builder(), sizes);
  const Expr blank = ops::fill(reduced(ops::reduce_prod, shape, {0}), Tensor::scalar(0, x.dtype()));
  return ops::reshape(ops::scatter_along_axis(blank, reshaped(node.input(1), {-1}), reshaped(x, {-1})), shape);
}

}  // namespace

void add_patch_importers(Table& table) {
  table.add("DeformConv", deform_conv);
  table.add("Col2Im", col2im);
  table.add("MaxUnpool", max_unpool);
}

}  // namespace graphmill::from_onnx
