#include "ops/formulas/images.h"

#include "ops/coordinates.h"
#include "ops/reduction.h"

namespace graphmill::formulas {

Expr affine_grid(const Expr& theta, const Expr& shape, bool align_corners) {
  const int64_t count = shape.dim(0).value() - 2;
  require(count == 2 || count == 3, "size must have 4 or 5 entries, not {}", count + 2);
  const auto column = [&](int64_t i) { return unsqueezed(gathered(theta, i, 2), iota(1, count + 1)); };
  Expr grid = column(count);
  for (const int64_t axis : iota(0, count)) {
    const Expr size = gathered(shape, axis + 2, 0);
    const Expr length = cast_to(size, coordinate_type(theta.dtype()));
    const Expr doubled = cast_to(positions_below(size), length.dtype()) * 2;
    const Expr places = (align_corners ? doubled / ops::maximum(length - 1, 1) : (doubled + 1) / length) - 1;
    grid = grid + column(count - 1 - axis) * along(cast_to(places, theta.dtype()), axis + 1, count + 2);
  }
  return grid;
}

// Pools the rows and then the columns, each time as the maximum under a mask for each bin.
Expr max_roi_pool(const Expr& images, const Expr& regions, const Ints& bins, double scale) {
  Builder& builder = images.builder();
  const Expr rois = cast_to(regions, DType::Float32);
  const Expr scaled = rois * scale;
  const Expr corners = ops::sign(scaled) * ops::floor(ops::abs(scaled) + 0.5);
  Expr x = gathered(images, cast_to(gathered(rois, 0, 1), DType::Int32), 0);
  for (const int64_t axis : {2, 3}) {
    const Expr first = along(gathered(corners, 4 - axis, 1), 0, 5);
    const Expr width = ops::maximum(along(gathered(corners, 6 - axis, 1), 0, 5) - first + 1, 1) / bins[axis - 2];
    const Expr bin = along(positions_as(builder, bins[axis - 2], DType::Float32), axis, 5);
    const Expr offset = along(positions_as(builder, x.dim(axis), DType::Float32), axis + 1, 5) - first;
    const Expr is_inside = (offset >= ops::floor(bin * width)) & (offset < ops::ceil((bin + 1) * width));
    x = reduced(ops::reduce_max, ops::select(is_inside, unsqueezed(x, {axis}), -HUGE_VAL), {axis + 1}, false);
  }
  return ops::select(x < lowest(x.dtype()), 0, x);
}

}  // namespace graphmill::formulas
