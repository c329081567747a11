#include "frontends/tflite/ops/geometry.h"
#include "ops/activation.h"
#include "ops/algebra.h"
#include "ops/formulas/control.h"
#include "ops/linear.h"
#include "ops/normalisation.h"
#include "ops/reduction.h"

namespace graphmill::from_tflite {
namespace {

/// A weight may be stored as float16, and a bias may be absent.
Expr parameter(const Node& node, std::size_t position) {
  const Expr stored = node.optional_input(position);
  return stored && is_float(stored.dtype()) && bit_width(stored.dtype()) < 32 && node.input(0).dtype() == DType::Float32
             ? cast_to(stored, DType::Float32)
             : stored;
}

Expr weight(const Node& node) {
  node.item(1);
  return parameter(node, 1);
}

Expr convolution(const Node& node) {
  return layers::convolution(node.input(0), moved_axis(weight(node), 0, -1), parameter(node, 2), geometry_of(node));
}

/// The weight is [1, height, width, outputs], and so is that of a convolution with a group for each input.
Expr depthwise_convolution(const Node& node) {
  return layers::convolution(node.input(0), moved_axis(weight(node), 0, -2), parameter(node, 2), geometry_of(node));
}

/// Its operands are the result's shape, the weight, the input and the bias.
Expr transposed_convolution(const Node& node, const Expr& kernel) {
  return layers::transposed_convolution(node.input(2), kernel, node.optional_input(3),
                                        sliced(node.index_vector(0), 0, 1, -1), geometry_of(node));
}

Expr fully_connected(const Node& node) {
  require(!node.flag("is_shuffled"), "its weights are shuffled for one processor; export the model without that");
  const Expr matrix = weight(node);
  Expr x = node.input(0);
  if (!node.flag("keep_num_dims") && !(x.type().has_rank() && x.rank() == 2 && x.dim(1) == matrix.dim(1)))
    x = reshaped(x, {-1, matrix.dim(1)});
  const Expr bias = parameter(node, 2);
  return ops::linear(x, matrix, bias && bias.rank() != 1 ? reshaped(bias, {-1}) : bias);
}

Expr average_pool(const Node& node, const Expr& x) {
  return layers::average_pool(x, spatial_options(node, "filter"), geometry_of(node));
}

Expr l2_normalization(const Node& node) {
  constexpr double epsilon = 1e-6;
  return node.input(0) / ops::maximum(reduced(ops::reduce_l2_norm, node.input(0), {-1}), epsilon);
}

/// A state that no op has written yet is absent, and is zero.
Expr state(const Node& node, std::size_t position, const Dim& size) {
  const Expr x = node.input(0);
  const Shape shape{x.dim(node.flag("time_major") ? 1 : 0), size};
  return node.optional_input(position) ? reshaped(node.input(position), shape)
                                       : full(*node.builder, shape, 0, x.dtype());
}

/// Runs `step` on the states and on each step of `inputs`. It gives the next states, of which the first is the output.
Expr over_time(const Node& node, const Exprs& states, const Exprs& inputs, const Builder::Body& step) {
  const int64_t time = node.flag("time_major") ? 0 : 1;
  const auto sequences = map(inputs, [&](const Expr& x) { return formulas::Sequence{x, time}; });
  const Exprs results = formulas::scan(states, sequences, [&](const Exprs& now) {
    const Exprs next = step(now);
    return joined(next, {next[0]});
  });
  return moved_axis(results.back(), 0, time);
}

Expr sequence_rnn(const Node& node) {
  return over_time(node, state(node, 4, node.input(2).dim(0)), ops::linear(node.input(0), node.input(1), node.input(3)),
                   [&](const Exprs& now) {
                     return activated(now[1] + ops::linear(now[0], node.input(2)), node, "cell_activation");
                   });
}

/// Each kind of operand has one for the input gate, which may be absent, and then for forget, cell and output.
Expr sequence_lstm(const Node& node) {
  constexpr std::size_t weights = 1;
  constexpr std::size_t recurrent_weights = 5;
  constexpr std::size_t peepholes = 9;  // the cell has none
  constexpr std::size_t biases = 12;
  constexpr std::size_t projection = 16;
  constexpr std::size_t states = 18;
  constexpr std::size_t norms = 20;
  require(!node.flag("has_diagonal_weights"), "diagonal recurrent weights are not supported");
  const bool is_normalised = static_cast<bool>(node.optional_input(norms + 1));
  const int64_t first_gate = node.optional_input(weights) ? 0 : 1;
  const Exprs inputs = map(iota(first_gate, 4), [&](int64_t gate) {
    return ops::linear(node.input(0), node.input(weights + gate), is_normalised ? Expr() : node.input(biases + gate));
  });
  const auto clipped = [&](const Expr& x, const char* option) {
    return node.real(option) > 0 ? ops::clip(x, -node.real(option), node.real(option)) : x;
  };
  const auto step = [&](const Exprs& now) {
    const auto sum = [&](int64_t gate, const Expr& cell) {
      Expr x = now[2 + gate - first_gate] + ops::linear(now[0], node.input(recurrent_weights + gate));
      const Expr peephole = cell ? node.optional_input(peepholes + std::min<int64_t>(gate, 2)) : Expr();
      if (peephole) x = x + cell * peephole;
      return is_normalised
                 ? ops::layer_norm({x, node.input(norms + gate), node.input(biases + gate)}, {{"epsilon", 1e-8}})
                 : x;
    };
    const Expr forget = ops::sigmoid(sum(1, now[1]));
    const Expr input = first_gate == 0 ? ops::sigmoid(sum(0, now[1])) : 1 - forget;
    const Expr cell = clipped(forget * now[1] + input * activated(sum(2, {}), node, "cell_activation"), "cell_clip");
    const Expr output = ops::sigmoid(sum(3, cell)) * activated(cell, node, "cell_activation");
    if (!node.optional_input(projection)) return Exprs{output, cell};
    return Exprs{
        clipped(ops::linear(output, node.input(projection), node.optional_input(projection + 1)), "projection_clip"),
        cell};
  };
  const Expr last = node.input(recurrent_weights + 3);
  return over_time(node, {state(node, states, last.dim(1)), state(node, states + 1, last.dim(0))}, inputs, step);
}

}  // namespace

Ints spatial_options(const Node& node, std::string_view prefix) {
  Ints sizes;
  for (const char axis : {'d', 'h', 'w'}) {
    const std::string name = fmt::format("{}_{}", prefix, axis);
    if (node.has(name)) sizes.push_back(node.integer(name));
  }
  return sizes;
}

layers::Geometry geometry_of(const Node& node) {
  // The file leaves out a dilation of 1.
  return {.is_same = node.attribute("padding") == "SAME",
          .strides = spatial_options(node, "stride"),
          .dilations = map(spatial_options(node, "dilation"), [](int64_t given) { return given == 0 ? 1 : given; })};
}

Expr activated(const Expr& x, const Node& node, std::string_view option) {
  const std::string name = node.text(option, "NONE");
  if (name == "NONE") return x;
  if (name == "RELU") return is_float(x.dtype()) ? ops::relu(x) : ops::maximum(x, 0);
  if (name == "RELU6") return is_float(x.dtype()) ? ops::relu6(x) : ops::clip(x, 0, 6);
  if (name == "RELU_N1_TO_1") return ops::clip(x, -1, 1);
  require(name == "TANH", "the activation {} is not supported", name);
  return ops::tanh(x);
}

void add_builtin_layers(ImporterTable& table) {
  table.add("CONV_2D", convolution);
  table.add("DEPTHWISE_CONV_2D", depthwise_convolution);
  table.add("CONV_3D", [](const Node& node) {
    return layers::convolution(node.input(0), weight(node), parameter(node, 2), geometry_of(node));
  });
  table.add("TRANSPOSE_CONV",
            [](const Node& node) { return transposed_convolution(node, moved_axis(node.input(1), 0, 2)); });
  table.add("CONV_3D_TRANSPOSE", [](const Node& node) { return transposed_convolution(node, node.input(1)); });
  table.add("FULLY_CONNECTED", fully_connected);
  table.add("MAX_POOL_2D", [](const Node& node) {
    return layers::max_pool(node.input(0), spatial_options(node, "filter"), geometry_of(node));
  });
  table.add("AVERAGE_POOL_2D", [](const Node& node) { return average_pool(node, node.input(0)); });
  table.add("L2_POOL_2D", [](const Node& node) { return ops::sqrt(average_pool(node, ops::square(node.input(0)))); });
  table.add("L2_NORMALIZATION", l2_normalization);
  table.add("UNIDIRECTIONAL_SEQUENCE_RNN", sequence_rnn);
  table.add("UNIDIRECTIONAL_SEQUENCE_LSTM", sequence_lstm);
}

ImporterTable builtin_importers() {
  ImporterTable table;
  add_custom_importers(table);
  add_builtin_layers(table);
  add_mediapipe_importers(table);
  add_tensorflow_importers(table);
  return table;
}

}  // namespace graphmill::from_tflite
