#pragma once

#include "frontends/pytorch/node.h"

namespace graphmill::from_pytorch {

/// A convolution's settings, with an entry for each spatial axis.
struct Convolution {
  /// The batch axis of `x` may be missing.
  Expr operator()(const Expr& x, const Expr& weight, const Expr& bias) const;

  Ints strides;
  Ints padding;  // empty for "same"
  Ints dilations;
  Ints output_padding;  // empty unless it is transposed
  int64_t groups = 1;
};

/// The number of spatial axes in the name of an op such as `max_pool2d`.
int64_t spatial_rank(const Node& node);

/// Applies `layer` to `x` with exactly two axes before its spatial ones, of which PyTorch lets the first be missing.
Exprs batched(const Expr& x, int64_t spatial_axes, const std::function<Exprs(const Expr&)>& layer);

}  // namespace graphmill::from_pytorch
