#include "frontends/pytorch/aten/quantised.h"

#include "frontends/pytorch/aten/linear.h"
#include "frontends/pytorch/aten/window.h"
#include "frontends/pytorch/table.h"
#include "frontends/pytorch/values/aliasing.h"
#include "ops/activation.h"
#include "ops/coordinates.h"
#include "ops/linear.h"
#include "ops/normalisation.h"
#include "ops/quantisation.h"
#include "ops/reduction.h"
#include "support/text.h"

// Quantised modules, and those that are packed for mobile. A quantised op is its float op between roundings.
namespace graphmill::from_pytorch {
namespace {

using namespace ops;
using enum DType;

Expr steps_of(const Grid& grid, const Expr& x, int64_t axis = 0) {
  return quantize({x, grid.scale, grid.zero_point}, {{"dtype", grid.zero_point.dtype()}, {"axis", axis}});
}

TensorImpl& quantised(Node& node, const Expr& x, const Grid& grid, int64_t axis = 0) {
  const Expr values = dequantize({steps_of(grid, x, axis), grid.scale, grid.zero_point}, {{"axis", axis}});
  TensorImpl& result = new_tensor(node.heap(), values, std::nullopt);
  result.grid = grid;
  return result;
}

Grid given_grid(Node& node, DType dtype) {
  return {node.tensor(node.either({"scales", "output_scale", "Y_scale_i", "scale"}), Float32),
          node.tensor(node.either({"zero_points", "output_zero_point", "Y_zero_point_i", "zero_point"}), dtype)};
}

const Grid& grid_of(const IValue& tensor) {
  require(tensor.tensor().grid.has_value(), "needs a quantised tensor");
  return *tensor.tensor().grid;
}

/// With the scale and the zero point that the node gives, after the ReLU that its name may ask for.
Importer requantised(const std::function<Expr(Node&)>& formula) {
  return [formula](Node& node) -> Result {
    const IValue& first = node["self"].is_sequence() ? node["self"].items().at(0) : node["self"];
    const Expr y = formula(node);
    const bool has_relu = node.schema().name.ends_with("_relu") && !node.schema().name.ends_with("leaky_relu");
    return quantised(node, has_relu ? relu(y) : y, given_grid(node, grid_of(first).zero_point.dtype()));
  };
}

const IValues& parameters(Node& node, std::size_t least) {
  const IValues& state = packed_state(node[node.schema().parameters[1].name]);
  require(state.size() >= least, "its packed parameters are damaged");
  return state;
}

IValue pack(Node& node) {
  IValues arguments = map(node.schema().parameters, [&](const Parameter& each) { return node[each.name]; });
  return node.heap().tuple(std::move(arguments));
}

Expr packed_linear(Node& node, const Expr& x) {
  const IValues& state = parameters(node, 2);
  return dense(x, node.expr(state[0]), node.expr(state[1]));
}

Expr packed_convolution(Node& node) {
  const IValues& state = parameters(node, 3);
  if (!state[0].get_if<std::string>() && !state[0].number_type()) {  // the arguments of a `prepack`
    const bool is_transposed = node.schema().name.starts_with("quantized::conv_transpose");
    const IValues& all = parameters(node, is_transposed ? 7 : 6);
    const int64_t later = is_transposed ? 1 : 0;
    return Convolution{all[2].ints(), all[3].ints(), all[4 + later].ints(), is_transposed ? all[4].ints() : Ints(),
                       all[5 + later].integer()}(node.self(), node.expr(all[0]), node.expr(all[1]));
  }
  // Version 2 is (text, [settings, weight], [bias]), and version 3 is (number, settings, [None, weight, bias]).
  const bool is_third = state[0].number_type().has_value();
  const IValues tensors = is_third ? state[2].items() : joined(state[1].items(), state[2].items());
  require(tensors.size() == 3, "its packed parameters are damaged");
  const Ints settings = is_third ? state[1].ints() : fixed(cast_to(node.expr(tensors[0]), Int64)->elements());
  const int64_t rank = std::ssize(settings) / 4;
  require(std::ssize(settings) == 4 * rank + 3 && settings[0] == rank, "its packed parameters are damaged");
  const auto list = [&](int64_t i) { return sublist(settings, 1 + i * rank, 1 + (i + 1) * rank); };
  const Convolution layer{list(0), list(1), list(2), settings.back() % 2 == 1 ? list(3) : Ints(),
                          settings[4 * rank + 1]};
  // A convolution along one axis is packed as one along two.
  const Ints extra = spatial_rank(node) < rank ? Ints{2} : Ints();
  return squeezed(layer(unsqueezed(node.self(), extra), node.expr(tensors[1]), node.expr(tensors[2])), extra);
}

/// The input is rounded to the grid that spans its values and 0.
Expr dynamic_linear(Node& node) {
  const Expr x = node.self();
  const double levels = node.flag("reduce_range") ? 127 : 255;
  const Expr low = minimum(reduce_min(x), 0);
  const Expr step = (maximum(reduce_max(x), 0) - low) / levels;
  const Expr scale = select(step > 0, step, 0.1);
  const Expr zero = round(-low / scale);
  const Expr y = packed_linear(node, (clip(round(x / scale) + zero, 0, 255) - zero) * scale);
  return node.schema().name.find("relu") == std::string_view::npos ? y : relu(y);
}

/// The last two of XNNPACK's parameters are bounds.
Expr clamped(Node& node, const Expr& y) {
  const IValues bounds = sublist(parameters(node, 4), -2);
  const auto bound = [&](const IValue& value) {
    return value.is_none() ? Expr() : scalar_as(node.expr(value), y.dtype());
  };
  return bounds[0].is_none() && bounds[1].is_none() ? y : clip(y, bound(bounds[0]), bound(bounds[1]));
}

Expr mobile_convolution(Node& node) {
  const bool is_transposed = node.schema().name.find("transpose") != std::string_view::npos;
  const int64_t later = is_transposed ? 1 : 0;
  const IValues& state = parameters(node, 8 + later);
  const Convolution layer{state[2].ints(), state[3].ints(), state[4 + later].ints(),
                          is_transposed ? state[4].ints() : Ints(), state[5 + later].integer()};
  return clamped(node, layer(node.self(), node.expr(state[0]), node.expr(state[1])));
}

// Exported programs hold plain integers, whose range may be narrower than their type's.

Expr quantise_in_graph(Node& node, DType dtype) {
  const Grid grid = given_grid(node, dtype);
  const Expr steps = steps_of(grid, node.tensor("self", Float32), node.integer("axis", 0));
  const double low = node.real("quant_min");
  const double high = node.real("quant_max");
  return low <= lowest(dtype) && high >= highest(dtype) ? steps : clip(steps, low, high);
}

Expr dequantise_in_graph(Node& node, const Expr& steps) {
  node.ignore({"quant_min", "quant_max", "dtype"});
  const Grid grid = given_grid(node, steps.dtype());
  const Expr x = dequantize({steps, grid.scale, grid.zero_point}, {{"axis", node.integer("axis", 0)}});
  return node.has("out_dtype") ? cast_to(x, dtype_numbered(node.integer("out_dtype"))) : x;
}

Expr fake_quantise(Node& node) {
  const DType dtype = node.real("quant_min") >= 0 && node.real("quant_max") <= 255      ? UInt8
                      : node.real("quant_min") >= -128 && node.real("quant_max") <= 127 ? Int8
                                                                                        : Int32;
  return cast_to(dequantise_in_graph(node, quantise_in_graph(node, dtype)), node.self().dtype());
}

}  // namespace

Expr rounded_to(const Grid& grid, const Expr& x) { return dequantize(steps_of(grid, x), grid.scale, grid.zero_point); }

std::optional<Grid> grid_for_result(const Node& node, const Arguments& arguments) {
  static constexpr std::string_view keeps_grid[]{"adaptive_avg_pool",
                                                 "avg_pool",
                                                 "max_pool",
                                                 "upsample_",
                                                 "relu",
                                                 "hardtanh",
                                                 "clamp",
                                                 "mean",
                                                 "clone",
                                                 "cat",
                                                 "stack",
                                                 "pad",
                                                 "constant_pad_nd",
                                                 "reflection_pad",
                                                 "channel_shuffle",
                                                 "pixel_",
                                                 "index_select",
                                                 "flip",
                                                 "repeat",
                                                 "leaky_relu"};
  static constexpr std::string_view unrounded[]{"dequantize", "int_repr", "_shape_as_tensor", "argmax", "quantized_"};
  const IValue first = arguments.empty() ? IValue() : arguments[0].value;
  const IValues& listed = first.is_sequence() ? first.container().content.items : IValues();
  const TensorImpl* tensor = (listed.empty() ? first : listed[0]).if_tensor();
  const std::string_view op = node.schema().name;
  if (!tensor || !tensor->grid || !op.starts_with("aten::")) return std::nullopt;
  const auto names_it = [&](std::string_view start) { return op.substr(6).starts_with(start); };
  if (std::ranges::any_of(unrounded, names_it)) return std::nullopt;
  if (std::ranges::any_of(keeps_grid, names_it)) return tensor->grid;

  // These have a fixed range, which their grid spans.
  Builder& builder = node.builder();
  const DType dtype = tensor->grid->zero_point.dtype();
  if (names_it("sigmoid") || names_it("hardsigmoid"))
    return Grid{builder.scalar(1.0 / 256, Float32), builder.scalar(lowest(dtype), dtype)};
  if (names_it("tanh")) return Grid{builder.scalar(2.0 / 256, Float32), builder.scalar(lowest(dtype) + 128, dtype)};
  fail("is not supported on quantised tensors; put it between a DeQuantStub and a QuantStub");
}

const IValues& packed_state(const IValue& parameters) {
  if (parameters.is_sequence()) return parameters.items();
  const IValue* state = parameters.container().find(std::string("state"));
  require(state != nullptr, "{} holds no packed parameters", printable(parameters.container().type));
  return state->items();
}

void add_quantised_importers(AtenTable& table) {
  table.add("quantize_per_tensor quantize_per_channel", [](Node& node) -> Result {
    return quantised(node, node.self(), given_grid(node, node.dtype(UInt8)), node.integer("axis", 0));
  });
  table.add("dequantize", [](Node& node) { return node.self(); });
  table.add("int_repr", [](Node& node) { return steps_of(grid_of(node["self"]), node.self()); });
  table.add("q_scale", [](Node& node) { return IValue::number(grid_of(node["self"]).scale); });
  table.add("q_zero_point", [](Node& node) { return IValue::number(grid_of(node["self"]).zero_point); });
  table.add("fake_quantize_per_tensor_affine fake_quantize_per_channel_affine", fake_quantise);

  table.add("quantized::linear_prepack quantized::conv1d_prepack quantized::conv2d_prepack quantized::conv3d_prepack",
            pack);
  table.add("quantized::conv_transpose1d_prepack quantized::conv_transpose2d_prepack quantized::linear_prepack_fp16",
            pack);
  table.add("quantized::linear quantized::linear_relu",
            requantised([](Node& node) { return packed_linear(node, node.self()); }));
  table.add("quantized::conv1d quantized::conv2d quantized::conv3d", requantised(packed_convolution));
  table.add("quantized::conv1d_relu quantized::conv2d_relu quantized::conv3d_relu", requantised(packed_convolution));
  table.add("quantized::conv_transpose1d quantized::conv_transpose2d", requantised(packed_convolution));
  table.add("quantized::add quantized::add_relu",
            requantised([](Node& node) { return node.self() + node.tensor("qb"); }));
  table.add("quantized::mul quantized::mul_relu",
            requantised([](Node& node) { return node.self() * node.tensor("qb"); }));
  table.add("quantized::matmul", requantised([](Node& node) { return matmul(node.self(), node.tensor("qb")); }));
  table.add("quantized::cat quantized::cat_relu",
            requantised([](Node& node) { return concatenated(node.tensors("self"), node.integer("dim")); }));
  table.add("quantized::hardswish", requantised([](Node& node) { return hard_swish(node.self()); }));
  table.add("quantized::sigmoid", requantised([](Node& node) { return sigmoid(node.self()); }));
  table.add("quantized::softmax",
            requantised([](Node& node) { return softmax({node.self()}, {{"axis", node.axis()}}); }));
  table.add("quantized::leaky_relu", requantised([](Node& node) {
              node.ignore({"inplace"});
              return leaky_relu({node.self()}, {{"alpha", node.real("negative_slope")}});
            }));
  table.add("quantized::batch_norm2d quantized::batch_norm2d_relu", requantised([](Node& node) {
              return batch_norm(
                  {node.self(), node.tensor("mean"), node.tensor("var"), node.tensor("weight"), node.tensor("bias")},
                  {{"epsilon", node.real("eps")}});
            }));
  table.add("quantized::layer_norm", requantised([](Node& node) {
              const Attributes attributes{{"axis", -std::ssize(node.ints("normalized_shape"))},
                                          {"epsilon", node.real("eps")}};
              return layer_norm({node.self(), node.tensor("weight"), node.tensor("bias")}, attributes);
            }));
  table.add("quantized::linear_dynamic quantized::linear_relu_dynamic", dynamic_linear);
  table.add("quantized::linear_dynamic_fp16", [](Node& node) { return packed_linear(node, node.self()); });

  table.add("prepacked::linear_clamp_run", [](Node& node) { return clamped(node, packed_linear(node, node.self())); });
  table.add("prepacked::conv2d_clamp_run prepacked::conv2d_transpose_clamp_run", mobile_convolution);

  table.add("quantized_decomposed::quantize_per_tensor quantized_decomposed::quantize_per_channel",
            [](Node& node) { return quantise_in_graph(node, node.dtype(Int8)); });
  table.add("quantized_decomposed::dequantize_per_tensor quantized_decomposed::dequantize_per_channel",
            [](Node& node) { return dequantise_in_graph(node, node.self()); });
}

}  // namespace graphmill::from_pytorch
