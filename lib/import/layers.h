#pragma once

#include "ir/expr.h"

// The layers that TensorFlow, Keras and TFLite have in common, as TensorFlow defines them. The transposes that these
// add, of data and of weights, are for passes to cancel. A `bias` may be absent.
namespace graphmill::layers {

/// [batch, channels, ...] or [batch, ..., channels]. A layer's result has the layout of its operand.
enum class Channels : std::uint8_t { First, Last };

/// How a window slides. The lists have an entry for each spatial axis, or are empty for the default.
struct Geometry {
  Channels channels = Channels::Last;
  /// SAME padding: the result has ceil(size / stride) places, and the odd one of the padding goes at the end.
  bool is_same = false;
  Ints strides;
  Ints dilations;
  /// Unless it is SAME: a before and an after for each spatial axis in turn. Empty is VALID.
  Ints pad;
};

/// `x`, whose rank the graph before it may have left open, for a layer that needs this one.
Expr with_rank(const Expr& x, int64_t rank);

/// The entries for the spatial axes, of a list with `per_axis` entries for every axis.
Ints spatial_entries(const Ints& list, Channels channels, int64_t per_axis = 1);

/// `kernel` is [..., inputs / groups, outputs]. The groups follow from the channels of `x`.
Expr convolution(const Expr& x, const Expr& kernel, const Expr& bias, const Geometry& geometry);
/// `kernel` is [..., inputs, multiplier].
Expr depthwise_convolution(const Expr& x, const Expr& kernel, const Expr& bias, const Geometry& geometry);
/// The adjoint of the convolution with this `geometry` whose operand has the spatial `sizes`, an integer vector.
/// `kernel` is [..., outputs / groups, inputs].
Expr transposed_convolution(const Expr& x, const Expr& kernel, const Expr& bias, const Expr& sizes,
                            const Geometry& geometry, int64_t groups = 1);

/// Padding takes no part in either.
Expr max_pool(const Expr& x, const Ints& window, const Geometry& geometry);
Expr average_pool(const Expr& x, const Ints& window, const Geometry& geometry);

/// Vectors along `axis`. `gamma` and `beta` may be absent.
Expr batch_norm(const Expr& x, int64_t axis, const Expr& mean, const Expr& variance, const Expr& gamma,
                const Expr& beta, double epsilon);
/// x / (bias + alpha * the sum of squares within `radius` channels) ^ beta, with the channels last.
Expr local_response_norm(const Expr& x, int64_t radius, double bias, double alpha, double beta);

enum class Filter : std::uint8_t { Nearest, Bilinear, Bicubic };
/// Where the pixels of a resized image lie: TensorFlow's flags `align_corners` and `half_pixel_centers`, or neither.
enum class Alignment : std::uint8_t { Origin, Corners, Centres };
/// To the spatial `sizes`, an integer vector. The element type stays.
Expr resize(const Expr& x, const Expr& sizes, Filter filter, Alignment alignment, Channels channels = Channels::Last);

Expr depth_to_space(const Expr& x, int64_t block, Channels channels = Channels::Last);
Expr space_to_depth(const Expr& x, int64_t block, Channels channels = Channels::Last);

/// SpaceToBatchND and BatchToSpaceND. `block` is for the axes from 1, and `pads` and `crops` are [those axes, 2].
Expr space_to_batch(const Expr& x, const Ints& block, const Expr& pads);
Expr batch_to_space(const Expr& x, const Ints& block, const Expr& crops);

}  // namespace graphmill::layers
