#pragma once

#include "ir/op_def.h"

// Ops that slide a window over [batch, channels, ...]. They have `strides`, `dilations` and `pad`, where an empty list
// is the default, and `pad` has a before and an after for each spatial axis in turn. A `pad_type` of same or same_lower
// takes the place of `pad`.
namespace graphmill::ops {

/// (x, weight, bias?) with `groups`: `weight` is [outputs, inputs / groups, ...].
extern const OpDef conv;
/// (x, weight, bias?) with `groups` and `output_padding`: `weight` is [inputs, outputs / groups, ...].
extern const OpDef conv_transpose;
/// (x) with `kernel_sizes` and `ceil_mode`. `avg_pool` has `exclude_padding_from_average`, and `lp_pool` has `p`.
extern const OpDef max_pool, avg_pool, lp_pool;
/// As `max_pool`, but gives the int64 position of each window's first maximum in the flattened spatial axes.
extern const OpDef max_pool_indices;

/// The geometry of one of these ops, with defaults filled in. One entry for each spatial axis.
struct Window {
  Ints kernel;
  Ints strides;
  Ints dilations;
  Shape before;
  Shape after;
  Shape overhang;  // how far `ceil_mode` lets the last window reach past `after`
  Shape output;

  int64_t extent(std::size_t axis) const { return (kernel[axis] - 1) * dilations[axis] + 1; }
};
Window window_of(const Op& op);
/// For each tap of the kernel, row by row, what it sees in every window of `x`, which is padded with this value.
Exprs window_taps(const Window& window, const Expr& x, double padding);

/// The patches of `x`, in float32, that a `conv` multiplies its filters by: [batch, channels × taps, output positions].
Tensor patches_of(const Op& convolution, const Tensor& x);

void add_window_ops(OpTable& table);

}  // namespace graphmill::ops
