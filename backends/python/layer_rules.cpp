// Ops with weights. Each is a layer where it can be, and else a function of its weights.

#include "backends/python/rules.h"
#include "ir/fold.h"
#include "ops/activation.h"
#include "ops/formulas/gates.h"
#include "ops/indexing.h"
#include "ops/linear.h"
#include "ops/normalisation.h"
#include "ops/recurrent.h"
#include "ops/resize.h"
#include "ops/window.h"
#include "tensor/deferred.h"

namespace graphmill::python {
namespace {

Code size_setting(std::string_view name, const Dim& size) { return setting(name, std::to_string(size.value())); }

/// `name=value`, as a setting, unless the value is the usual one.
Code option(std::string_view name, const Ints& values, std::string_view usual) {
  return per_axis(values) == usual ? "" : keyword(name, setting(name, per_axis(values)));
}

Code plain(const Code& code) {
  return replace_marks(code, Mark::Setting,
                       [](std::string_view text) { return Code(text.substr(text.find('=') + 1)); });
}

Code applied(RuleContext& op, const Code& layer, const std::function<Code()>& otherwise) {
  return layer.empty() ? otherwise() : invocation(layer, {op["x"]});
}

std::vector<Slot> weight_and_bias(RuleContext& op, Slot weight) {
  if (op->has("bias")) return {std::move(weight), op.slot("bias", "bias")};
  return {std::move(weight)};
}

/// `nn.Linear` for a constant `weight`, which is [outputs, inputs] or else the other way round.
Code linear_layer(RuleContext& op, std::string_view operand, bool has_outputs_first) {
  if (!op->is_constant(operand)) return "";
  const Constant& matrix = op->constant(operand);
  Slot weight = op.slot(operand, "weight");
  if (has_outputs_first != (op("{linear_weight}") == "{}"))
    weight = {weight.value, "weight", "weight", deferred::transposed(matrix, {1, 0}), "{}.T"};
  const bool has_bias = op->is(ops::linear) && op->has("bias");
  const Codes arguments{size_setting("in_features", matrix.shape()[has_outputs_first ? 1 : 0]),
                        size_setting("out_features", matrix.shape()[has_outputs_first ? 0 : 1]),
                        has_bias ? "" : op("{no_bias}")};
  return op.layer("nn.Linear", arguments, has_bias ? weight_and_bias(op, weight) : std::vector{weight});
}

/// A weight that has a key keeps its layout, and so is not put in a layer that would turn it.
Code matmul(RuleContext& op) {
  const Value& y = *op->operand("y");
  const bool is_projection = y.constant() && y.rank() == 2 && !y.weight_name.empty() && !op->flag("transpose_x") &&
                             (op->flag("transpose_y") || !is_module_weight(y));
  const auto side = [&](const char* name, const char* flag) {
    return op->flag(flag) && op->rank(name) > 1 ? fill("{}.mT", {op[name]}) : op[name];
  };
  return applied(op, is_projection ? linear_layer(op, "y", op->flag("transpose_y")) : "",
                 [&] { return fill("{} @ {}", {side("x", "transpose_x"), side("y", "transpose_y")}); });
}

Code linear(RuleContext& op) {
  return applied(op, linear_layer(op, "weight", true), [&] {
    return op("F.linear({x}, {}, {})", {op.use("linear_weight", {op["weight"]}), op->has("bias") ? op["bias"] : ""});
  });
}

Code convolution(RuleContext& op) {
  const ops::Window window = ops::window_of(*op);
  const std::optional<Ints> padding = even_padding(*op);
  const bool is_transposed = op->is(ops::conv_transpose);
  const Ints extra = is_transposed ? op->ints("output_padding") : Ints();
  const bool fits = std::ranges::equal(extra, sublist(window.strides, 0, std::ssize(extra)), std::less());
  if (!padding || window.kernel.size() > 3 || !fits) return "";
  const int64_t groups = op->integer("groups");
  const Codes options{option("stride", window.strides, "1"), option("padding", *padding, "0"),
                      extra.empty() ? "" : option("output_padding", extra, "0"),
                      option("dilation", window.dilations, "1"), option("groups", {groups}, "1")};
  const Codes rank{std::to_string(window.kernel.size())};
  Code layer;
  if (op->is_constant("weight")) {
    const Shape& shape = op->shape("weight");
    const Codes sizes{size_setting("in_channels", is_transposed ? shape[0] : shape[1] * groups),
                      size_setting("out_channels", is_transposed ? shape[1] * groups : shape[0]),
                      setting("kernel_size", per_axis(window.kernel))};
    layer = op.layer(is_transposed ? op.use("ConvTranspose", rank) : op("nn.Conv{}{d}", rank),
                     joined(joined(sizes, options), {op->has("bias") ? "" : op("{no_bias}")}),
                     weight_and_bias(op, op.slot("weight", "weight")));
  }
  return applied(op, layer, [&] {
    const Code function = is_transposed ? op.use("conv_transpose", rank) : op("F.conv{}d", rank);
    return invocation(function, {op["x"], op["weight"], op->has("bias") ? op["bias"] : "", plain(listed(options))});
  });
}

Code epsilon(RuleContext& op) { return keyword(op("{eps}"), op("{epsilon}"), "1e-05"); }

/// A normalisation layer with a scale and a shift.
Code norm_layer(RuleContext& op, const Code& type, const Codes& arguments, const Code& scale = "weight",
                std::vector<Slot> slots = {}) {
  slots.push_back({op->operand("gamma"), scale, "weight"});
  slots.push_back(op.slot("beta", "bias"));
  return op.layer(type, joined(arguments, {epsilon(op)}), slots);
}

bool has_weights(const Op& op) { return op.has("gamma") && op.is_constant("gamma"); }

Code channels(const Op& op) { return size_setting("channels", op.shape("gamma")[0]); }

Code batch_norm(RuleContext& op) {
  if (op->rank() > 5) return "";
  Code layer;
  if (has_weights(*op)) {
    // PyTorch's momentum is the share of the new value, and the others' that of the old.
    const double kept = std::round(op->real("momentum") * 1e6) / 1e6;
    const double momentum = op("{lib}") == "torch" ? std::round((1 - kept) * 1e6) / 1e6 : kept;
    layer = norm_layer(op, op("nn.BatchNorm{}{d}", {std::to_string(std::max<int64_t>(op->rank() - 2, 1))}),
                       {channels(*op), kept == 0.9 ? "" : keyword("momentum", real_literal(momentum))}, "weight",
                       {{op->operand("mean"), op("{running_mean}"), "running_mean"},
                        {op->operand("variance"), op("{running_var}"), "running_var"}});
  }
  // The statistics may be parameters of another layer, and PyTorch takes none that has a gradient.
  return applied(op, layer, [&] {
    return op("F.batch_norm({x}, {mean}.detach(), {variance}.detach(), {gamma}, {beta}, {})", {epsilon(op)});
  });
}

Code instance_norm(RuleContext& op) {
  if (op->rank() < 3 || op->rank() > 5) return "";
  // PyTorch refuses a plane of one element. A layer that came from a module has never had one.
  const Dim plane = product(sublist(op->shape(), 2));
  const bool was_layer = op->has("gamma") && is_module_weight(*op->operand("gamma"));
  if (plane == 1 || (!was_layer && !surely_at_most(2, plane))) return "";
  const Code type = op("nn.InstanceNorm{}{d}", {std::to_string(op->rank() - 2)});
  const Code layer =
      has_weights(*op) ? norm_layer(op, type, {channels(*op), op("{affine}")}, op("{instance_scale}")) : "";
  return applied(op, layer, [&] {
    return op("F.instance_norm({x}, {})", {listed({keyword("weight", op["gamma"]), keyword("bias", op["beta"]),
                                                   keyword("eps", op("{epsilon}"), "1e-05")})});
  });
}

Code group_norm(RuleContext& op) {
  if (op->rank() < 3) return "";
  const Code layer =
      has_weights(*op) ? norm_layer(op, "nn.GroupNorm", {setting("groups", op("{groups}")), channels(*op)}) : "";
  return applied(op, layer, [&] {
    return op("F.group_norm({x}, {groups}, {})",
              {listed({keyword("weight", op["gamma"]), keyword("bias", op["beta"]), epsilon(op)})});
  });
}

Code prelu(RuleContext& op) {
  const Shape& shape = op->shape("alpha");
  const Dim count = product(shape);
  const int64_t channel = std::ssize(shape) + 1 - op->rank();
  const bool fits = count == 1 || (channel >= 0 && channel < std::ssize(shape) && shape[channel] == count &&
                                   op->type().dim(1) == count);
  Code layer;
  if (fits && std::ssize(shape) <= op->rank() && op->rank() >= 2 && op->is_constant("alpha")) {
    const Slot slope{op->operand("alpha"), op("{slope}"), "weight", op->constant("alpha").reshaped({count.value()}),
                     fmt::format("{{}}.reshape({})", attribute_literal(fixed(shape)))};
    layer = op.layer("nn.PReLU", {count == 1 ? "" : size_setting("channels", count)}, {slope});
  }
  return applied(op, layer, [&] { return op("{lib}.where({x} < 0, {x} * {?alpha}, {x})"); });
}

/// One direction's weights, with the gates in the order of the frameworks' layers.
Constant reordered(const Op& op, std::string_view operand, int64_t direction, int64_t half) {
  const Ints gates = formulas::gate_permutation(op.def(), operand, formulas::core_gates, formulas::pytorch_gates);
  const int64_t count = std::ssize(gates);
  const int64_t hidden = op.shape("weight_hh")[2].value();
  const bool is_bias = operand == "bias";
  const int64_t width = is_bias ? 1 : op.shape(operand)[2].value();
  const int64_t size = count * hidden * width;
  const Tensor blocks = op.constant(operand).read((is_bias ? 2 * direction + half : direction) * size, size);
  const Tensor sorted = compute(ops::gather, {blocks.reshaped({count, hidden * width}), gates})[0];
  return sorted.reshaped(is_bias ? Ints{count * hidden} : Ints{count * hidden, width});
}

bool has_usual_gates(const Op& op) {
  const Texts usual = op.is(ops::lstm)  ? Texts{"Sigmoid", "Tanh", "Tanh"}
                      : op.is(ops::gru) ? Texts{"Sigmoid", "Tanh"}
                                        : Texts{"Tanh"};
  const auto& given = op.attribute("activations").get<Texts>();
  if (op.is(ops::lstm) && (op.has("peephole") || op.flag("input_forget") || op.has("initial_h") != op.has("initial_c")))
    return false;
  if (op.is(ops::gru) && !op.flag("linear_before_reset")) return false;
  return op.real("clip") == 0 && (given.empty() || given == usual || given == joined(usual, usual));
}

}  // namespace

Code layer_norm(RuleContext& op) {
  Code layer;
  if (has_weights(*op)) {
    const Ints shape = fixed(op->shape("gamma"));
    const Code features = setting("features", shape.size() == 1 ? std::to_string(shape[0]) : attribute_literal(shape));
    layer = op->has("beta")
                ? norm_layer(op, "nn.LayerNorm", {features})
                : op.layer("nn.LayerNorm", {features, epsilon(op), op("{no_bias}")}, {op.slot("gamma", "weight")});
  }
  return applied(op, layer, [&] {
    const Codes sizes = map(iota(op->axis(), op->rank()), [&](int64_t axis) { return op.size(axis); });
    return op("F.layer_norm({x}, [{}], {})",
              {listed(sizes), listed({keyword("weight", op["gamma"]), keyword("bias", op["beta"]), epsilon(op)})});
  });
}

Code per_axis(const Ints& values) {
  return values == Ints(values.size(), values.at(0)) ? std::to_string(values[0]) : tuple(integer_literals(values));
}

std::optional<Ints> even_padding(const Op& op) {
  const ops::Window window = ops::window_of(op);
  if (!is_fixed(window.before) || window.before != window.after) return std::nullopt;
  const Ints padding = fixed(window.before);
  return std::ranges::min(padding) >= 0 ? std::optional(padding) : std::nullopt;
}

bool has_overhang(const Op& op) {
  return std::ranges::any_of(ops::window_of(op).overhang, [](const Dim& reach) { return !surely_at_most(reach, 0); });
}

Code interpolation(RuleContext& op) {
  constexpr double largest_exact_factor = 16;  // beyond it, single precision may pick the wrong neighbour
  const Ints resized = ops::resized_axes(*op);
  const std::string& mode = op->text("mode");
  const std::string& mapping = op->text("coordinate_transformation_mode");
  if (resized.empty()) return op["x"];
  const Ints axes = iota(2, op->rank());
  const bool is_sized = op->has("sizes") && op->text("keep_aspect_ratio_policy") == "stretch";
  const auto fits = [&](int64_t axis) {
    const double scale = ops::resize_scale(*op, axis).value_or(0.5);
    if (!ops::resizes_by_sizes(*op, axis)) return false;
    if (mode == "nearest") return scale == std::floor(scale) && scale <= largest_exact_factor;
    return mapping != "pytorch_half_pixel" || scale >= 1 || surely_differ(op->result().shape()[axis], 1);
  };
  const bool maps_alike = mode == "nearest"
                              ? mapping == "asymmetric" && op->text("nearest_mode") == "floor"
                              : contains(Texts{"half_pixel", "pytorch_half_pixel", "align_corners"}, mapping);
  const bool is_usual_cubic = op->rank() == 4 && op->real("cubic_coeff_a") == -0.75 && !op->flag("exclude_outside");
  if (resized[0] < 2 || op->rank() > 5 || !is_float(op->dtype()) || op->flag("antialias") || !maps_alike ||
      (mode == "cubic" && !is_usual_cubic) || !std::ranges::all_of(axes, fits))
    return "";
  const Ints listed_axes = op->ints("axes").empty() ? iota(0, op->rank()) : normal_axes(op->ints("axes"), op->rank());
  const Codes sizes = map(axes, [&](int64_t axis) {
    const Dim& size = op->result().shape()[axis];
    if (size.is_constant()) return std::to_string(size.value());
    if (!contains(resized, axis)) return op.size(axis);
    if (is_sized) return op.numbers("sizes")[std::ranges::find(listed_axes, axis) - listed_axes.begin()];
    return fmt::format("{} * {}", ops::resize_scale(*op, axis).value_or(1), op.size(axis));
  });
  const std::string name = mode == "nearest" ? mode : Texts{"", "bi", "tri"}[axes.size() - 1] + mode;
  return op("F.interpolate({x}, [{}], mode={}, {})",
            {listed(sizes), string_literal(name), mapping == "align_corners" ? "align_corners=True" : ""});
}

Code pool(RuleContext& op, std::string_view kind, const Codes& further_arguments) {
  const ops::Window window = ops::window_of(*op);
  const std::optional<Ints> padding = even_padding(*op);
  const auto is_narrow = [](int64_t amount, int64_t kernel) { return amount <= kernel / 2; };
  if (!padding || window.kernel.size() > 3 || !std::ranges::equal(*padding, window.kernel, is_narrow)) return "";
  const Codes arguments{op["x"], per_axis(window.kernel),
                        keyword("stride", per_axis(window.strides), per_axis(window.kernel)),
                        keyword("padding", per_axis(*padding), "0")};
  return invocation(fmt::format("F.{}_pool{}d", kind, window.kernel.size()), joined(arguments, further_arguments));
}

Code embedding(RuleContext& op) {
  const Value& table = *op->operand("x");
  const Constant* indices = op->operand("indices")->constant();
  if (!is_module_weight(table) || table.rank() != 2 || op->axis() != 0 || (indices && indices->statistics().min < 0))
    return "";
  const Codes sizes{size_setting("entries", table.shape()[0]), size_setting("features", table.shape()[1])};
  const Code layer = op.layer("nn.Embedding", sizes, {op.slot("x", "weight")});
  return layer.empty() ? "" : invocation(layer, {op["indices"]});
}

Code recurrent_layer(RuleContext& op, const Codes& further_arguments) {
  const auto is_stored = [&](const char* operand) { return op->is_constant(operand); };
  if (!has_usual_gates(*op) || op->has("sequence_lens") || op->text("direction") == "reverse" || !op->has("bias") ||
      !std::ranges::all_of(std::array{"weight_ih", "weight_hh", "bias"}, is_stored))
    return "";
  const int64_t directions = op->shape("weight_hh")[0].value();
  std::vector<Slot> slots;
  for (const int64_t direction : iota(0, directions)) {
    for (const int64_t half : {0, 1}) {
      const std::string weight = half == 0 ? "weight_ih" : "weight_hh";
      const std::string ending = weight.substr(6) + (direction == 0 ? "_l0" : "_l0_reverse");
      slots.push_back({op->operand(weight), "weight" + ending, "", reordered(*op, weight, direction, half), ""});
      slots.push_back({op->operand("bias"), "bias" + ending, "", reordered(*op, "bias", direction, half), ""});
    }
  }
  const Code hidden = size_setting("hidden_size", op->shape("weight_hh")[2]);
  const Code type = op(op->is(ops::lstm) ? "nn.LSTM" : op->is(ops::gru) ? "nn.GRU" : "nn.{RNN}");
  const Code layer =
      op.layer(type, joined({size_setting("input_size", op->shape("weight_ih")[2]), hidden}, further_arguments), slots);
  if (layer.empty()) return "";
  const Code start = !op->has("initial_h") ? "" : op(op->is(ops::lstm) ? "({initial_h}, {initial_c})" : "{initial_h}");
  return invocation("run_recurrent", {layer, op["x"], start});
}

Rules layer_rules() {
  return {
      {&ops::linear, linear},         {&ops::matmul, matmul},
      {&ops::conv, convolution},      {&ops::conv_transpose, convolution},
      {&ops::batch_norm, batch_norm}, {&ops::instance_norm, instance_norm},
      {&ops::group_norm, group_norm}, {&ops::prelu, prelu},
  };
}

}  // namespace graphmill::python
