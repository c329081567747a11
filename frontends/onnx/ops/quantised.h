#pragma once

#include "frontends/onnx/node.h"

// The ops that work on quantised tensors are imported as dequantize, the float op, and quantize.
namespace graphmill::from_onnx {

/// An input as float32, by the scale and the zero point that follow it. Vectors of those lie along `axis`.
Expr real_input(const Node& node, std::size_t position, int64_t axis = 1);

/// `y`, quantised by the scale at `position` and the zero point after it. Without that it has the type of `like`.
Expr quantised_output(const Node& node, const Expr& y, std::size_t position, const Expr& like);

/// An int32 bias, whose scale is the product of two others.
Expr real_bias(const Expr& bias, const Expr& x_scale, const Expr& weight_scale);

/// The float result of a QLinearConv node for `x`, with the channels first.
Expr real_convolution(const Node& node, const Expr& x);

}  // namespace graphmill::from_onnx
