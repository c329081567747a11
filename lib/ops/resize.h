#pragma once

#include "ir/op_def.h"

// Changing the size of an image, or of any axes of a tensor.
namespace graphmill::ops {

/// (x, scales?, sizes?, roi?), as ONNX's Resize. It has either `scales` or `sizes`, with an entry for each of `axes`
/// (empty: all). The other attributes have ONNX's names, values and defaults: `mode`, `nearest_mode`, `cubic_coeff_a`,
/// `coordinate_transformation_mode`, `antialias`, `exclude_outside`, `extrapolation_value`, `keep_aspect_ratio_policy`.
extern const OpDef resize;

/// The axes of a `resize` that are not sure to stay as they are, in ascending order.
Ints resized_axes(const Op& op);
/// The factor by which a `resize` maps coordinates along an axis, where it is known before the op runs.
std::optional<double> resize_scale(const Op& op, int64_t axis);
/// Whether that factor is sure to be the ratio of the two sizes, so that the sizes alone say what happens.
bool resizes_by_sizes(const Op& op, int64_t axis);

void add_resize_ops(OpTable& table);

}  // namespace graphmill::ops
