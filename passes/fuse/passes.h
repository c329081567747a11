#pragma once

#include "pipeline/pass.h"

// Passes that put one op in place of several. Each is in the file of its name.
namespace graphmill::passes {

Pass expand_attention_einsum();
Pass fuse_attention();
Pass fuse_clip();
Pass fuse_conv_batchnorm();
Pass fuse_conv_bias();
Pass fuse_conv_scale();
Pass fuse_gelu_exact();
Pass fuse_gelu_tanh_approximation();
Pass fuse_group_norm();
Pass fuse_grouped_attention();
Pass fuse_hard_swish();
Pass fuse_layernorm_or_instancenorm();
Pass fuse_leaky_relu();
Pass fuse_linear_batchnorm();
Pass fuse_linear_bias();
Pass fuse_linear_scale();
Pass fuse_matmul_weight_bias();
Pass fuse_norm_affine();
Pass fuse_pad_conv();
Pass fuse_pixel_shuffle();
Pass fuse_prelu();
Pass fuse_reduce_mean();
Pass fuse_rms_norm();
Pass fuse_silu();
Pass fuse_transpose_matmul();

}  // namespace graphmill::passes
