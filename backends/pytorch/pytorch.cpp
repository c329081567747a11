#include "convert/backend.h"

#include "backends/pytorch/rules.h"

namespace graphmill {
namespace {

constexpr std::string_view load_weights =
    R"(    model.load_state_dict(load_file(Path(__file__).with_name("model.safetensors")))
)";

constexpr std::string_view module_attributes =
    " T_destination _apply _backward_hooks _backward_pre_hooks _buffers _call_impl _compiled_call_impl _forward_hooks"
    " _forward_hooks_always_called _forward_hooks_with_kwargs _forward_pre_hooks _forward_pre_hooks_with_kwargs"
    " _get_backward_hooks _get_backward_pre_hooks _get_name _is_full_backward_hook _load_from_state_dict"
    " _load_state_dict_post_hooks _load_state_dict_pre_hooks _maybe_warn_non_full_backward_hook _modules"
    " _named_members _non_persistent_buffers_set _parameters _register_load_state_dict_pre_hook"
    " _register_state_dict_hook _replicate_for_data_parallel _save_to_state_dict _slow_forward _state_dict_hooks"
    " _state_dict_pre_hooks _version _wrapped_call_impl add_module apply bfloat16 buffers call_super_init children"
    " compile cpu cuda double dump_patches eval extra_repr float forward get_buffer get_extra_state get_parameter"
    " get_submodule half ipu load_state_dict modules mtia named_buffers named_children named_modules named_parameters"
    " parameters register_backward_hook register_buffer register_forward_hook register_forward_pre_hook"
    " register_full_backward_hook register_full_backward_pre_hook register_load_state_dict_post_hook"
    " register_load_state_dict_pre_hook register_module register_parameter register_state_dict_post_hook"
    " register_state_dict_pre_hook requires_grad_ set_extra_state set_submodule share_memory state_dict to to_empty"
    " train training type xpu zero_grad ";

std::vector<python::Definition> helpers() {
  return {
      {"top_k", R"(
def top_k(x, k, dim, descending=True):
    """Unlike torch.topk, it keeps equal values in their order."""
    values, indices = x.sort(dim=dim, descending=descending, stable=True)
    return values.narrow(dim, 0, k), indices.narrow(dim, 0, k)
)"},
      {"float_type", R"(
def float_type(model):
    """float32, unless the model has been cast."""
    types = [t.dtype for t in (*model.parameters(), *model.buffers()) if t.is_floating_point()]
    return torch.float32 if torch.float32 in types or not types else types[0]
)"},
  };
}

python::Framework framework() {
  using enum DType;
  return {
      .words =
          {
              {"title", "PyTorch"},
              {"lib", "torch"},
              {"dim", "dim"},
              {"concat", "cat"},
              {"broadcast_shape", "broadcast_shapes"},
              {"to", "to"},
              {"cast", "{}.to({})"},
              {"sizes", "{}"},
              {"tensor", "torch.tensor({}, {})"},
              {"device", "{}.device"},
              {"float_type", "float_type({})"},

              {"Module", "Module"},
              {"List", "ModuleList"},
              {"parameter", "nn.Parameter(torch.zeros({}, {}))"},
              {"buffer", "torch.zeros({}, {})"},
              {"add_module", "self.add_module({}, {})"},
              {"add_parameter", "self.register_parameter({}, {})"},
              {"load_weights", load_weights},

              {"d", "d"},
              {"layer_type", "dtype={}"},
              {"no_bias", "bias=False"},
              {"linear_weight", "{}"},
              {"ConvTranspose", "nn.ConvTranspose{}d"},
              {"conv_transpose", "F.conv_transpose{}d"},
              {"eps", "eps"},
              {"running_mean", "running_mean"},
              {"running_var", "running_var"},
              {"affine", "affine=True"},
              {"instance_scale", "weight"},
              {"slope", "weight"},
              {"RNN", "RNN"},

              {"shown", "{}.tolist()"},
              {"needs_gradient", "x.requires_grad"},
              {"scalar_summary", "{}.add_scalar({name}, {x}.item(), {})"},
              {"image_summary", "{}.add_images({name}, {x}.detach(), {})"},
              {"tensor_summary", "{}.add_tensor({name}, {x}.detach(), {})"},
              {"histogram_summary", "{}.add_histogram({name}, {x}.detach(), {})"},

              {"commands", ""},
              {"writer", "a `torch.utils.tensorboard.SummaryWriter`"},
          },
      // clang-format off
      .dtypes = {{Bool, "bool"}, {Int8, "int8"}, {Int16, "int16"}, {Int32, "int32"}, {Int64, "int64"},
                 {UInt8, "uint8"}, {UInt16, "uint16"}, {UInt32, "uint32"}, {UInt64, "uint64"},
                 {Float8E4M3FN, "float8_e4m3fn"}, {Float8E5M2, "float8_e5m2"},
                 {BFloat16, "bfloat16"}, {Float16, "float16"}, {Float32, "float32"}, {Float64, "float64"}},
      // clang-format on
      .computes = pytorch::computes,
      .rules = python::with_shared_rules(pytorch::rules()),
      .module_attributes = module_attributes,
      .imports = {{"torch", "import torch"},
                  {"F", "import torch.nn.functional as F"},
                  {"load_file", "from safetensors.torch import load_file"},
                  {"nn", "from torch import nn"}},
      .helpers = helpers(),
      .files = {{"requirements.txt", "numpy\nsafetensors\ntorch>=2.5\n"}},
  };
}

}  // namespace

Backend pytorch_backend() {
  return python::code_backend("pytorch", "PyTorch source code, with its weights", framework);
}

}  // namespace graphmill
