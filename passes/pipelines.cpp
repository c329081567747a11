#include "passes/pipelines.h"

namespace graphmill::passes {
namespace {

/// Leaves exporters' formulas whole, but without the noise that would hide them.
Recipe::Passes simplification() {
  return {
      "dead_code_elimination",      "const_elimination",           "remove_constant_branches",
      "loop_invariant_elimination", "const_elimination",           "cast_optimization",
      "noop_elimination",           "remove_symbolic_reshape",     "remove_redundant_ops",
      "simplify_shape_arithmetic",  "remove_redundant_broadcasts",
  };
}

Recipe::Passes rearrangement() {
  return {
      "merge_split_squeeze",   "merge_consecutive_reshapes", "merge_consecutive_transposes",
      "reduce_transposes",     "rearrange_weights",          "merge_consecutive_slices",
      "merge_parallel_slices", "merge_consecutive_concats",  "merge_consecutive_paddings",
      "noop_elimination",      "remove_redundant_ops",
  };
}

/// These are spelled with reshapes, which rearrangement would merge with their neighbours.
Recipe::Passes fusion_of_reshapes() { return {"fuse_pixel_shuffle", "fuse_group_norm", "fuse_upsampling"}; }

/// How TensorFlow spells the convolutions that it has no op for, once no transpose is in the way.
Recipe::Passes fusion_of_convolutions() {
  return {"fuse_conv1d", "fuse_dilated_conv", "merge_consecutive_transposes", "reduce_transposes"};
}

/// A formula comes before those that are part of it.
Recipe::Passes fusion_of_formulas() {
  return {
      "fuse_reduce_mean", "fuse_layernorm_or_instancenorm",
      "fuse_rms_norm",    "fuse_group_norm",
      "fuse_gelu_exact",  "fuse_gelu_tanh_approximation",
      "fuse_silu",        "fuse_prelu",
      "fuse_leaky_relu",  "fuse_clip",
      "fuse_hard_swish",  "expand_attention_einsum",
      "fuse_attention",   "fuse_grouped_attention",
  };
}

Recipe::Passes fusion_into_layers() {
  return {
      "fuse_pad_conv",           "fuse_transpose_matmul", "fuse_norm_affine",  "fuse_conv_bias",
      "fuse_conv_batchnorm",     "fuse_conv_scale",       "fuse_conv_bias",    "fuse_linear_scale",
      "fuse_matmul_weight_bias", "fuse_linear_batchnorm", "fuse_linear_scale", "fuse_linear_bias",
  };
}

/// The last transposes of a convolutional network lie around layers, which must be whole by now.
Recipe::Passes layout_of_layers() {
  return {"merge_consecutive_reshapes",
          "merge_consecutive_transposes",
          "reduce_transposes",
          "keep_channels_first",
          "fuse_flatten_linear",
          "rearrange_weights",
          "fuse_conv_bias",
          "fuse_elementwise_to_batchnorm"};
}

Recipe::Passes in_turn(const std::vector<Recipe::Passes>& groups) {
  return std::accumulate(groups.begin(), groups.end(), Recipe::Passes(), joined<PassRef>);
}

}  // namespace

void add_pipelines(Registry& registry) {
  const Recipe::Passes cleanup = in_turn({simplification(), rearrangement(), {"const_deduplication"}});
  registry.pipelines.add({"default", "Clean-up and fusion: the smallest graph with the same results",
                          in_turn({{"raise_least_sizes"},
                                   simplification(),
                                   fusion_of_reshapes(),
                                   rearrangement(),
                                   fusion_of_convolutions(),
                                   fusion_of_formulas(),
                                   fusion_into_layers(),
                                   layout_of_layers(),
                                   cleanup})});
  registry.pipelines.add({"cleanup", "Clean-up without fusion", cleanup});
  registry.pipelines.add({"empty", "No passes but those that the backend needs", {}});
}

}  // namespace graphmill::passes
