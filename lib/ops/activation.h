#pragma once

#include "ir/op_def.h"

// Activation functions of `x`.
namespace graphmill::ops {

extern const OpDef relu, relu6, sigmoid, silu, hard_swish, softplus, softsign, mish;
/// `mode` is EXACT or TANH_APPROXIMATION.
extern const OpDef gelu;
/// With the attribute `alpha`.
extern const OpDef leaky_relu, elu, celu, thresholded_relu;
/// With `alpha` and `gamma`.
extern const OpDef selu;
/// clip(alpha * x + beta, 0, 1)
extern const OpDef sigmoid_hard;
/// (x, alpha): `alpha` broadcasts from the right, so one slope for each channel of an image is [C, 1, 1].
extern const OpDef prelu;
/// Along `axis`.
extern const OpDef softmax, log_softmax;

void add_activation_ops(OpTable& table);

}  // namespace graphmill::ops
