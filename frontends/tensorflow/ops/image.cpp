#include "frontends/tensorflow/table.h"
#include "import/layers.h"
#include "ops/algebra.h"
#include "ops/coordinates.h"
#include "ops/linear.h"

namespace graphmill::from_tensorflow {
namespace {

using layers::Alignment;
using layers::Filter;

Importer resize(Filter filter) {
  return [filter](const Node& node) {
    require(!node.flag("align_corners") || !node.flag("half_pixel_centers"),
            "align_corners and half_pixel_centers exclude each other");
    const Alignment alignment = node.flag("half_pixel_centers") ? Alignment::Centres
                                : node.flag("align_corners")    ? Alignment::Corners
                                                                : Alignment::Origin;
    const Expr x = filter == Filter::Nearest ? node.input(0) : cast_to(node.input(0), DType::Float32);
    return layers::resize(x, node.index_vector(1), filter, alignment);
  };
}

/// Each new pixel is the mean of the old ones that it covers, and the last old one reaches on for ever.
Expr resize_area(const Node& node) {
  Builder& builder = *node.builder;
  Expr x = cast_to(node.input(0), DType::Float32);
  for (const int64_t axis : {1, 2}) {
    const Expr count = gathered(node.index_vector(1), axis - 1, 0);
    const Expr before = size_as(builder, x.dim(axis), DType::Float32);
    const Expr after = cast_to(count, DType::Float32);
    Expr scale = before / after;
    if (node.flag("align_corners")) scale = ops::select(after > 1, (before - 1) / ops::maximum(after - 1, 1), scale);
    const Expr start = cast_to(positions_below(count), DType::Float32) * scale;
    const Expr pixel = unsqueezed(positions_as(builder, x.dim(axis), DType::Float32), {1});
    const Expr end = ops::select(pixel + 1 < before, ops::minimum(start + scale, pixel + 1), start + scale);
    const Expr shares = ops::maximum(end - ops::maximum(start, pixel), 0) / scale;
    x = moved_axis(ops::matmul(moved_axis(x, axis, -1), shares), -1, axis);
  }
  return x;
}

/// Where the crops sample one axis of the images, as [boxes, rows, 1] or [boxes, 1, columns].
struct Samples {
  Samples(const Node& node, const Expr& images, int64_t axis) : size(images.dim(axis)) {
    const Expr last = size_as(*node.builder, size - 1, DType::Float32);
    const Expr from = sliced(node.input(1), 1, axis - 1, axis);
    const Expr to = sliced(node.input(1), 1, axis + 1, axis + 2);
    const int64_t count = gathered(node.index_vector(3), axis - 1, 0)->elements()[0].value();
    place = count == 1
                ? (from + to) * 0.5 * last
                : from * last + positions_as(*node.builder, count, DType::Float32) * ((to - from) * last / (count - 1));
    place = unsqueezed(place, {3 - axis});
    is_inside = (place >= 0) & (place <= last);
  }

  Expr index(const Expr& whole) const { return nearest_index(whole, size); }

  /// Mixes what `read` gives for the pixels on either side.
  Expr interpolated(const std::function<Expr(const Expr&)>& read) const {
    const Expr low = read(index(ops::floor(place)));
    return low + (read(index(ops::ceil(place))) - low) * unsqueezed(place - ops::floor(place), {3});
  }
  Expr nearest(const std::function<Expr(const Expr&)>& read) const { return read(index(ops::floor(place + 0.5))); }

  Dim size;
  Expr place;
  Expr is_inside;
};

Expr crop_and_resize(const Node& node) {
  const Expr images = cast_to(node.input(0), DType::Float32);
  const Samples rows(node, images, 1);
  const Samples columns(node, images, 2);
  const auto sample = node.text("method", "bilinear") == "nearest" ? &Samples::nearest : &Samples::interpolated;
  const Expr pixels = reshaped(images, {product(sublist(images.shape(), 0, 3)), images.dim(3)});
  const Expr image = ops::clip(node.input(2), 0, size_as(*node.builder, images.dim(0) - 1, DType::Int32));
  const Expr top = along(image, 0, 3) * size_as(*node.builder, rows.size, DType::Int32);
  const Expr width = size_as(*node.builder, columns.size, DType::Int32);
  const Expr crops = (rows.*sample)([&](const Expr& row) {
    return (columns.*sample)([&](const Expr& column) { return gathered(pixels, (top + row) * width + column, 0); });
  });
  return ops::select(unsqueezed(rows.is_inside & columns.is_inside, {3}), crops, node.real("extrapolation_value"));
}

}  // namespace

void add_image_importers(ImporterTable& table) {
  table.add("ResizeNearestNeighbor", resize(Filter::Nearest));
  table.add("ResizeBilinear", resize(Filter::Bilinear));
  table.add("ResizeBicubic", resize(Filter::Bicubic));
  table.add("ResizeArea", resize_area);
  table.add("CropAndResize", crop_and_resize);
}

}  // namespace graphmill::from_tensorflow
