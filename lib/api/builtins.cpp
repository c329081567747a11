#include "api/builtins.h"

#include "passes/compress/recipes.h"
#include "passes/pipelines.h"
#include "passes/precision/flags.h"
#include "passes/state/flags.h"

// Declares the function that makes an item, and adds the item. So a new one needs a line here, and no header.
#define ADD(Kind, make) \
  extern Kind make();   \
  items.add(make())

namespace graphmill {

static void add_frontends(Catalogue<Frontend>& items) {
  ADD(Frontend, onnx_frontend);  // the first takes the files that none recognises, and says what they are
  ADD(Frontend, mil_frontend);
  ADD(Frontend, json_frontend);
  ADD(Frontend, neuralnetwork_frontend);  // before the next, which takes any package
  ADD(Frontend, program_frontend);
  ADD(Frontend, keras_frontend);
  ADD(Frontend, tensorflow_frontend);
  ADD(Frontend, tensorflow2_frontend);
  ADD(Frontend, tflite_frontend);
  ADD(Frontend, pytorch_frontend);

  items.add_alias({"milinternal", "mil"});
  items.add_alias({"mlprogram", "program"});
}

namespace passes {

static void add_passes(Catalogue<Pass>& items) {
  ADD(Pass, cast_optimization);
  ADD(Pass, const_deduplication);
  ADD(Pass, const_elimination);
  ADD(Pass, dead_code_elimination);
  ADD(Pass, keep_channels_first);
  ADD(Pass, loop_invariant_elimination);
  ADD(Pass, merge_consecutive_concats);
  ADD(Pass, merge_consecutive_paddings);
  ADD(Pass, merge_consecutive_reshapes);
  ADD(Pass, merge_consecutive_slices);
  ADD(Pass, merge_consecutive_transposes);
  ADD(Pass, merge_parallel_slices);
  ADD(Pass, merge_split_squeeze);
  ADD(Pass, noop_elimination);
  ADD(Pass, raise_least_sizes);
  ADD(Pass, rearrange_weights);
  ADD(Pass, reduce_transposes);
  ADD(Pass, remove_constant_branches);
  ADD(Pass, remove_redundant_broadcasts);
  ADD(Pass, remove_redundant_ops);
  ADD(Pass, remove_symbolic_reshape);
  ADD(Pass, simplify_shape_arithmetic);
  ADD(Pass, expand_attention_einsum);
  ADD(Pass, fuse_attention);
  ADD(Pass, fuse_clip);
  ADD(Pass, fuse_conv1d);
  ADD(Pass, fuse_conv_batchnorm);
  ADD(Pass, fuse_conv_bias);
  ADD(Pass, fuse_conv_scale);
  ADD(Pass, fuse_dilated_conv);
  ADD(Pass, fuse_elementwise_to_batchnorm);
  ADD(Pass, fuse_flatten_linear);
  ADD(Pass, fuse_gelu_exact);
  ADD(Pass, fuse_gelu_tanh_approximation);
  ADD(Pass, fuse_group_norm);
  ADD(Pass, fuse_grouped_attention);
  ADD(Pass, fuse_hard_swish);
  ADD(Pass, fuse_layernorm_or_instancenorm);
  ADD(Pass, fuse_leaky_relu);
  ADD(Pass, fuse_linear_batchnorm);
  ADD(Pass, fuse_linear_bias);
  ADD(Pass, fuse_linear_scale);
  ADD(Pass, fuse_matmul_weight_bias);
  ADD(Pass, fuse_norm_affine);
  ADD(Pass, fuse_pad_conv);
  ADD(Pass, fuse_pixel_shuffle);
  ADD(Pass, fuse_prelu);
  ADD(Pass, fuse_reduce_mean);
  ADD(Pass, fuse_rms_norm);
  ADD(Pass, fuse_silu);
  ADD(Pass, fuse_transpose_matmul);
  ADD(Pass, fuse_upsampling);
  ADD(Pass, replace_norm);
  ADD(Pass, hold_kv_cache);
  ADD(Pass, add_fp16_cast);
  ADD(Pass, fit_to_size);
  ADD(Pass, linear_quantize_activations);
  ADD(Pass, linear_quantize_weights);
  ADD(Pass, palettize_weights);
  ADD(Pass, prune_weights);
}

}  // namespace passes

static void add_backends(Catalogue<Backend>& items) {
  ADD(Backend, program_backend);
  ADD(Backend, neuralnetwork_backend);
  ADD(Backend, json_backend);
  ADD(Backend, mil_backend);
  ADD(Backend, pytorch_backend);
  ADD(Backend, paddle_backend);
  ADD(Backend, dot_backend);
  ADD(Backend, svg_backend);
  ADD(Backend, onnx_backend);

  items.add_alias({"milinternal", "mil"});
  items.add_alias({"mlprogram", "program"});
  items.add_alias({.name = "mil_proto", .target = "program", .is_deprecated = true});
}

Registry builtin_registry() {
  Registry registry;
  registry.flags = joined(passes::precision_flags(), registry.flags);
  add_frontends(registry.frontends);
  passes::add_passes(registry.passes);
  passes::add_pipelines(registry);
  passes::add_compression_recipes(registry);
  passes::add_kv_cache_flag(registry);
  add_backends(registry.backends);
  return registry;
}

}  // namespace graphmill
