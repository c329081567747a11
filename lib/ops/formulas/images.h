#pragma once

#include "ir/expr.h"

// Transforms and regions of [batch, channels, ...].
namespace graphmill::formulas {

/// The coordinates for `resample` that `theta`, [batch, n, n + 1], maps the pixels of an image to. `shape` is that of
/// the image, whose n is 2 or 3.
Expr affine_grid(const Expr& theta, const Expr& shape, bool align_corners);

/// The maximum in each of `bins` (rows, columns) of each region, or 0 if the bin is empty. A row of `regions` is the
/// position of an image and then x1, y1, x2 and y2, which `scale` turns into pixels.
Expr max_roi_pool(const Expr& images, const Expr& regions, const Ints& bins, double scale);

}  // namespace graphmill::formulas
