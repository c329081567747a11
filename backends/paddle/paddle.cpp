#include "convert/backend.h"

#include "backends/paddle/rules.h"

namespace graphmill {
namespace {

constexpr std::string_view load_weights = R"(    weights = load_file(Path(__file__).with_name("model.safetensors"))
    for name, tensor in [*model.named_parameters(), *model.named_buffers()]:
        if not name.endswith("._dropout_state"):
            tensor.set_value(weights[name])
)";

constexpr std::string_view export_script = R"("""Writes inference_model/, which Paddle Inference loads."""

from pathlib import Path

import paddle

from model import input_specs, load

if __name__ == "__main__":
    static = paddle.jit.to_static(load(), input_spec=input_specs(), full_graph=True)
    paddle.jit.save(static, str(Path(__file__).with_name("inference_model") / "model"))
)";

constexpr std::string_view module_attributes =
    " _apply _buffers _build_once _built _cast_to_low_precision _customized_attrs _dtype _dygraph_call_func"
    " _forward_post_hooks _forward_post_hooks_always_called _forward_post_hooks_with_kwargs_flag _forward_pre_hooks"
    " _forward_pre_hooks_with_kwargs_flag _full_name _get_name _helper _init_in_dynamic_mode _loaddict_holder _modules"
    " _non_persistable_buffer_names_set _non_persistent_buffers_set _obtain_parameters_buffers _op_recorder"
    " _original_funcs _parameters _set_op_attrs _startup_program _state_dict_hooks _state_dict_impl _sub_layers"
    " _to_impl _transform add_module add_parameter add_sublayer apply astype backward bfloat16 buffers children"
    " clear_gradients cpu create_parameter create_tensor create_variable cuda double eval extra_repr float float16"
    " forward full full_name get_buffer get_extra_state get_parameter get_sublayer get_submodule half load_dict"
    " load_state_dict modules named_buffers named_children named_modules named_parameters named_sublayers parameters"
    " register_buffer register_forward_hook register_forward_post_hook register_forward_pre_hook register_module"
    " register_parameter register_state_dict_hook requires_grad_ set_dict set_state_dict set_sublayer set_submodule"
    " sharded_state_dict state_dict sublayers to to_static_state_dict train training type xpu zero_grad ";

std::vector<python::Definition> helpers() {
  return {
      {"take", R"(
def take(x, indices, axis):
    """paddle.gather, for indices of any shape and sign."""
    axis %= x.ndim
    taken = paddle.gather(x, from_front(indices.flatten(), x.shape[axis]), axis=axis)
    return taken.reshape([*x.shape[:axis], *indices.shape, *x.shape[axis + 1 :]])
)"},
      {"pad_or_crop", R"(
def pad_or_crop(x, amounts, value=0):
    """A negative amount crops."""
    x = F.pad(x, [max(amount, 0) for amount in amounts], value=value)
    cuts = [max(-amount, 0) for amount in amounts]
    ends = [size - cuts[2 * axis + 1] for axis, size in enumerate(x.shape)]
    return paddle.slice(x, list(range(x.ndim)), cuts[::2], ends)
)"},
      {"top_k", R"(
def top_k(x, k, axis, descending=True):
    """Unlike paddle.topk, it keeps equal values in their order."""
    order = paddle.argsort(x, axis=axis, descending=descending, stable=True)
    indices = paddle.slice(order, [axis], [0], [k])
    return paddle.take_along_axis(x, indices, axis, broadcast=False), indices
)"},
  };
}

python::Framework framework() {
  using enum DType;
  return {
      .words =
          {
              {"title", "Paddle"},
              {"lib", "paddle"},
              {"dim", "axis"},
              {"concat", "concat"},
              {"broadcast_shape", "broadcast_shape"},
              {"to", "astype"},
              {"cast", "{}.astype({})"},
              {"sizes", "[{}]"},
              {"tensor", "paddle.to_tensor({}, {})"},
              {"input_spec", "InputSpec({}, {})"},

              {"Module", "Layer"},
              {"List", "LayerList"},
              {"parameter", "self.create_parameter({}, {})"},
              {"buffer", "paddle.zeros({}, {})"},
              {"add_module", "self.add_sublayer({}, {})"},
              {"add_parameter", "self.add_parameter({}, {})"},
              {"load_weights", load_weights},

              {"d", "D"},
              {"no_bias", "bias_attr=False"},
              {"linear_weight", "{}.T"},
              {"ConvTranspose", "nn.Conv{}DTranspose"},
              {"conv_transpose", "F.conv{}d_transpose"},
              {"eps", "epsilon"},
              {"running_mean", "_mean"},
              {"running_var", "_variance"},
              {"affine", ""},
              {"instance_scale", "scale"},
              {"slope", "_weight"},
              {"RNN", "SimpleRNN"},

              {"shown", "{}"},
              {"needs_gradient", "paddle.in_dynamic_mode() and not x.stop_gradient"},
              {"scalar_summary", "{}.add_scalar({name}, {x}.item(), {})"},
              {"image_summary", R"({}.add_image_matrix({name}, {x}.numpy(), {}, dataformats="CHW"))"},
              {"tensor_summary", "{}.add_text({name}, str({x}.tolist()), {})"},
              {"histogram_summary", "{}.add_histogram({name}, {x}.numpy(), {})"},

              {"commands", "python export.py   # writes inference_model/ for Paddle Inference\n"},
              {"writer", "a `visualdl.LogWriter`"},
          },
      // clang-format off
      .dtypes = {{Bool, "bool"}, {Int8, "int8"}, {Int16, "int16"}, {Int32, "int32"}, {Int64, "int64"},
                 {UInt8, "uint8"}, {Float16, "float16"}, {Float32, "float32"}, {Float64, "float64"}},
      // clang-format on
      .computes = paddle::computes,
      .rules = python::with_shared_rules(paddle::rules()),
      .module_attributes = module_attributes,
      .imports = {{"paddle", "import paddle"},
                  {"F", "import paddle.nn.functional as F"},
                  {"nn", "from paddle import nn"},
                  {"InputSpec", "from paddle.static import InputSpec"},
                  {"load_file", "from safetensors.numpy import load_file"}},
      .helpers = helpers(),
      .files = {{"requirements.txt", "numpy\npaddlepaddle>=3.3\nsafetensors\n"}, {"export.py", export_script}},
  };
}

}  // namespace

Backend paddle_backend() { return python::code_backend("paddle", "Paddle source code, with its weights", framework); }

}  // namespace graphmill
