#pragma once

#include "tensor/tensor.h"

// Kernels that slide a window over the spatial axes of [batch, channels, ...]. They take and give a compute type.
namespace graphmill {

/// One entry for each spatial axis.
struct Sliding {
  Ints input;
  Ints output;
  Ints kernel;
  Ints strides;
  Ints dilations;
  Ints pad_before;
};

/// `weight` is [output channels, input channels / groups, ...].
Tensor convolve(const Tensor& x, const Tensor& weight, int64_t groups, const Sliding& sliding);

/// What `convolve` multiplies its filters by, for float32: [batch, channels × taps, output positions].
Tensor unfolded(const Tensor& x, const Sliding& sliding);

/// The adjoint of `convolve`: `x` has the sliding's output size, and the result its input size.
Tensor convolve_transposed(const Tensor& x, const Tensor& weight, int64_t groups, const Sliding& sliding);

/// Padding takes no part in these.
Tensor window_max(const Tensor& x, const Sliding& sliding);
Tensor window_sum(const Tensor& x, const Sliding& sliding);

}  // namespace graphmill
