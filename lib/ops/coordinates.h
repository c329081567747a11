#pragma once

#include "ops/algebra.h"

// Shorthand for the decompositions that compute where to read.
namespace graphmill {

/// The type in which to compute coordinates for data of this type: a 16-bit float cannot count pixels.
inline DType coordinate_type(DType data) { return data == DType::Float64 ? data : DType::Float32; }

/// `size_value` and `positions` in another element type.
Expr size_as(Builder& builder, const Dim& size, DType dtype);
Expr positions_as(Builder& builder, const Dim& count, DType dtype);
/// The int64 vector [0, count), for a scalar of any type.
Expr positions_below(const Expr& count);
/// The int64 position of each element of `x` along `axis`, shaped to broadcast against `x`.
Expr positions_along(const Expr& x, int64_t axis);

/// A tensor with one element, as a scalar of this type.
Expr scalar_as(const Expr& single, DType dtype);
/// The int64 positions at which a vector is true.
Expr true_positions(const Expr& flags);
/// A whole float, as an index that is sure to lie on an axis of this size.
Expr nearest_index(const Expr& place, const Dim& size);

}  // namespace graphmill
