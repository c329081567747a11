#pragma once

#include <vector>

#include "ir/expr.h"

// Taking the patches of [batch, channels, ...] apart, and putting them back.
namespace graphmill::formulas {

/// How a window slides along one spatial axis.
struct Slide {
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t before = 0;  // padding
  int64_t after = 0;
};
/// One for each spatial axis.
using Slides = std::vector<Slide>;

/// Where a deformable convolution looks.
struct Deformation {
  Expr offsets;  // [batch, groups * taps * spatial axes, windows...], in pixels
  Expr mask;     // [batch, groups * taps, windows...], a factor for what each tap sees; may be absent
  int64_t groups = 1;
};

/// A convolution whose taps are moved. `bias` may be absent.
Expr deform_conv(const Expr& x, const Expr& weight, const Expr& bias, const Deformation& deformation,
                 const Slides& slides, int64_t groups);

/// Adds each element of `columns`, [batch, channels * taps, windows], to the pixel that its tap sees. `image` and
/// `kernel` are int64 vectors of spatial sizes.
Expr col2im(const Expr& columns, const Expr& image, const Expr& kernel, const Slides& slides);

/// The smallest shape that pools to `pooled`, without dilation.
Shape unpooled_shape(Shape pooled, const Ints& kernel, const Slides& slides);
/// Zeros of `shape`, with `x` at `indices`, which count through the whole result.
Expr max_unpool(const Expr& x, const Expr& indices, const Expr& shape);

}  // namespace graphmill::formulas
