#pragma once

#include "ir/op_def.h"

// Reading [batch, channels, ...] between its elements.
namespace graphmill::ops {

/// (x, coordinates), as ONNX's GridSample: `coordinates` is [batch, ..., spatial axes], from -1 to 1 and with the last
/// axis of `x` first. With `mode` (linear, nearest, cubic), `padding_mode` (zeros, border, reflection),
/// `align_corners`.
extern const OpDef resample;
/// (x, rois, batch_indices), as ONNX's RoiAlign, with `output_height`, `output_width`, `spatial_scale`,
/// `sampling_ratio` (0: about one sample for each pixel), `mode` (avg, max) and `aligned` (shifts by half a pixel).
extern const OpDef roi_align;

/// For decompositions: `resample` at `pixels`, one [batch, ...] for each spatial axis of `x` in turn, where whole
/// numbers are the centres of elements. Gives [batch, channels, ...].
Expr sampled(const Expr& x, const Exprs& pixels, std::string_view mode, std::string_view padding_mode = "zeros",
             bool align_corners = false);
/// The weight that cubic convolution with the coefficient `a` gives an element at this distance.
Expr cubic_weight(const Expr& distance, double a);

void add_sampling_ops(OpTable& table);

}  // namespace graphmill::ops
