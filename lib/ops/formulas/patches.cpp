#include "ops/formulas/patches.h"

#include "ops/coordinates.h"
#include "ops/indexing.h"
#include "ops/reduction.h"
#include "ops/sampling.h"
#include "ops/shaping.h"
#include "ops/window.h"

namespace graphmill::formulas {

namespace {

/// The pixel that a tap of a window sees.
Expr place_of(const Slide& slide, const Expr& window, const Expr& tap) {
  return window * slide.stride + tap * slide.dilation - slide.before;
}

/// For each element of a flattened tensor of these `sizes`, its position along `axis`.
Expr coordinates(Builder& builder, const Shape& sizes, int64_t axis) {
  const Expr rows =
      ops::floor_div(positions(builder, product(sizes)), size_value(builder, product(sublist(sizes, axis + 1))));
  return ops::mod(rows, size_value(builder, sizes[axis]));
}

}  // namespace

// Samples what each tap sees, and mixes those with a convolution of size 1.
Expr deform_conv(const Expr& x, const Expr& weight, const Expr& bias, const Deformation& deformation,
                 const Slides& slides, int64_t groups) {
  Builder& builder = x.builder();
  const int64_t count = std::ssize(slides);
  require(count > 0 && x.rank() == count + 2 && weight.rank() == x.rank() && deformation.offsets.rank() == x.rank(),
          "the weight {} and the offsets {} do not fit {}", weight.shape(), deformation.offsets.shape(), x.type());
  require(deformation.groups > 0, "the offsets cannot have {} groups", deformation.groups);
  const Shape kernel = sublist(weight.shape(), 2);
  const Shape output = sublist(deformation.offsets.shape(), 2);
  const Dim taps = product(kernel);
  const Dim images = x.dim(0) * deformation.groups;
  const Expr offsets = reshaped(deformation.offsets, {images, taps, count, product(output)});
  const Exprs pixels = map(iota(0, count), [&](int64_t axis) {
    const Expr place =
        place_of(slides[axis], coordinates(builder, output, axis), unsqueezed(coordinates(builder, kernel, axis), {1}));
    const DType wide = coordinate_type(x.dtype());
    return cast_to(gathered(offsets, axis, 2), wide) + cast_to(place, wide);
  });
  const Shape grouped = joined({images, x.dim(1) / deformation.groups}, sublist(x.shape(), 2));
  Expr seen = ops::sampled(reshaped(x, grouped), pixels, "linear");
  if (deformation.mask) seen = seen * reshaped(deformation.mask, {images, 1, taps, product(output)});
  return ops::conv({reshaped(seen, joined({x.dim(0), x.dim(1) * taps}, output)),
                    reshaped(weight, joined({weight.dim(0), weight.dim(1) * taps}, Shape(count, 1))), bias},
                   {{"groups", groups}});
}

Expr col2im(const Expr& columns, const Expr& image, const Expr& kernel, const Slides& slides) {
  Builder& builder = columns.builder();
  Expr tap = unsqueezed(positions_below(ops::reduce_prod(kernel)), {1});
  Expr window = positions(builder, columns.dim(2));
  const Expr x = reshaped(columns, {columns.dim(0), -1, tap.dim(0), window.dim(0)});
  Expr pixel = builder.scalar(0, DType::Int64);
  Expr pixels = builder.scalar(1, DType::Int64);
  Expr is_inside = builder.scalar(1, DType::Bool);
  for (int64_t axis = std::ssize(slides) - 1; axis >= 0; --axis) {
    const Slide& slide = slides[axis];
    const Expr size = gathered(image, axis, 0);
    const Expr taps = gathered(kernel, axis, 0);
    const Expr windows =
        ops::floor_div(size + (slide.before + slide.after - 1) - (taps - 1) * slide.dilation, slide.stride) + 1;
    const Expr place = place_of(slide, ops::mod(window, windows), ops::mod(tap, taps));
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

Shape unpooled_shape(Shape pooled, const Ints& kernel, const Slides& slides) {
  for (std::size_t axis = 0; axis < slides.size(); ++axis) {
    const Slide& slide = slides[axis];
    pooled[axis + 2] = (pooled[axis + 2] - 1) * slide.stride - slide.before - slide.after + kernel[axis];
  }
  return pooled;
}

Expr max_unpool(const Expr& x, const Expr& indices, const Expr& shape) {
  const Expr blank = ops::fill(reduced(ops::reduce_prod, shape, {0}), Tensor::scalar(0, x.dtype()));
  return ops::reshape(ops::scatter_along_axis(blank, reshaped(indices, {-1}), reshaped(x, {-1})), shape);
}

}  // namespace graphmill::formulas
