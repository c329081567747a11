#include "ops/recurrent.h"

#include <cctype>

#include "ops/activation.h"
#include "ops/control.h"
#include "ops/coordinates.h"
#include "ops/define.h"
#include "ops/linear.h"

namespace graphmill::ops {
namespace {

using Activation = std::function<Expr(const Expr&)>;

int64_t direction_count(const Op& op) { return op.text("direction") == "bidirectional" ? 2 : 1; }

Texts usual_activations(const Op& op) {
  if (op.is(lstm)) return {"Sigmoid", "Tanh", "Tanh"};
  return op.is(gru) ? Texts{"Sigmoid", "Tanh"} : Texts{"Tanh"};
}

/// Takes the parameters that the activation has from the fronts of `alphas` and `betas`.
Activation named_activation(std::string name, Reals& alphas, Reals& betas) {
  const auto next = [](Reals& values, double fallback) {
    const double value = values.empty() ? fallback : values[0];
    values = sublist(values, 1);
    return value;
  };
  const auto with = [](const OpDef& def, const Attributes& attributes = {}) -> Activation {
    return [&def, attributes](const Expr& x) { return def({x}, attributes); };
  };
  for (char& letter : name) letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  for (const OpDef* plain : {&sigmoid, &tanh, &relu, &softsign, &softplus}) {
    if (name == plain->name) return with(*plain);
  }
  if (name == "leakyrelu") return with(leaky_relu, {{"alpha", next(alphas, 0.01)}});
  if (name == "thresholdedrelu") return with(thresholded_relu, {{"alpha", next(alphas, 1)}});
  if (name == "elu") return with(elu, {{"alpha", next(alphas, 1)}});
  if (name == "hardsigmoid") return with(sigmoid_hard, {{"alpha", next(alphas, 0.2)}, {"beta", next(betas, 0.5)}});
  if (name == "affine") return [a = next(alphas, 1), b = next(betas, 0)](const Expr& x) { return x * a + b; };
  require(name == "scaledtanh", "{:?} is not an activation", name);
  return [a = next(alphas, 1), b = next(betas, 1)](const Expr& x) { return tanh(x * b) * a; };
}

std::vector<Activation> activations_for(const Op& op, int64_t direction) {
  const Texts usual = usual_activations(op);
  const int64_t count = std::ssize(usual);
  Texts names = op.attribute("activations").get<Texts>();
  if (names.empty()) names = joined(usual, usual);
  require(std::ssize(names) >= count * direction_count(op), "needs {} activations for each direction", count);
  Reals alphas = op.reals("activation_alpha");
  Reals betas = op.reals("activation_beta");
  return sublist(map(names, [&](const std::string& name) { return named_activation(name, alphas, betas); }),
                 direction * count, (direction + 1) * count);
}

Types recurrent_types(const Op& op) {
  activations_for(op, 0);
  require(op.real("clip") >= 0, "clip cannot be {}", op.real("clip"));
  for (const char* operand : {"x", "weight_ih", "weight_hh"}) expect_rank(op, operand, 3);
  const Shape x = op.type().has_rank() ? op.shape() : unknown_shape(3);
  const int64_t directions = direction_count(op);
  const Dim& hidden = op.shape("weight_hh")[2];
  const Dim rows = hidden * (op.is(lstm) ? 4 : op.is(gru) ? 3 : 1);
  const Shape state{directions, x[1], hidden};
  expect_shape(op, "weight_ih", {directions, rows, x[2]});
  expect_shape(op, "weight_hh", {directions, rows, hidden});
  expect_shape(op, "bias", {directions, rows * 2});
  expect_shape(op, "sequence_lens", {x[1]});
  expect_shape(op, "initial_h", state);
  Types types{{op.dtype(), joined({x[0]}, state)}, {op.dtype(), state}};
  if (!op.is(lstm)) return types;
  expect_shape(op, "initial_c", state);
  expect_shape(op, "peephole", {directions, hidden * 3});
  return joined(types, {types[1]});
}

/// One direction of a layer.
struct Direction {
  Direction(Rewriter& rewriter, int64_t position)
      : op(&rewriter),
        index(position),
        hidden(rewriter->shape("weight_hh")[2]),
        activations(activations_for(*rewriter, position)),
        weight(part("weight_hh")) {
    const Exprs biases = rewriter->has("bias") ? chunks(part("bias"), 0, 2) : Exprs(2);
    inputs = linear(rewriter["x"], part("weight_ih"), biases[0]);
    bias = biases[1];
  }

  /// This direction's share of an operand, if it is present.
  Expr part(std::string_view operand) const {
    const Expr all = (*op)[operand];
    return all ? squeezed(sliced(all, 0, index, index + 1), {0}) : all;
  }
  Expr initial(std::string_view operand) const {
    return (*op)->has(operand) ? part(operand) : full(*op, {(*op)->shape()[1], hidden}, 0, (*op)->dtype());
  }
  Expr gate(std::size_t activation, const Expr& x) const {
    const double bound = (*op)->real("clip");
    return activations[activation](bound > 0 ? clip(x, -bound, bound) : x);
  }

  Rewriter* op;
  int64_t index;
  Dim hidden;
  std::vector<Activation> activations;
  Expr weight;
  Expr bias;
  Expr inputs;  // what `x` gives the gates, for all steps at once
};

/// From one step of a direction's `inputs` and the states, to the next states.
using Cell = std::function<Exprs(const Expr& input, const Exprs& states)>;

Cell rnn_cell(const Direction& d) {
  return
      [&d](const Expr& input, const Exprs& states) { return d.gate(0, input + linear(states[0], d.weight, d.bias)); };
}

Cell gru_cell(const Direction& d) {
  const auto parted = [&d](const Expr& x, int64_t axis) {
    return x ? Exprs{sliced(x, axis, 0, d.hidden * 2), sliced(x, axis, d.hidden * 2, to_the_end)} : Exprs(2);
  };
  return
      [&d, parted, weights = parted(d.weight, 0), biases = parted(d.bias, 0)](const Expr& input, const Exprs& states) {
        const Expr h = states[0];
        const Exprs inputs = parted(input, 1);
        const Exprs gates = chunks(d.gate(0, inputs[0] + linear(h, weights[0], biases[0])), 1, 2);
        const Expr recalled = (*d.op)->flag("linear_before_reset") ? gates[1] * linear(h, weights[1], biases[1])
                                                                   : linear(gates[1] * h, weights[1], biases[1]);
        const Expr candidate = d.gate(1, inputs[1] + recalled);
        return candidate + gates[0] * (h - candidate);
      };
}

Cell lstm_cell(const Direction& d) {
  const Exprs peepholes = (*d.op)->has("peephole") ? chunks(d.part("peephole"), 0, 3) : Exprs();
  return [&d, peepholes](const Expr& input, const Exprs& states) {
    const Exprs sums = chunks(input + linear(states[0], d.weight, d.bias), 1, 4);
    const auto gate = [&](std::size_t i, const Expr& cell) {
      return d.gate(0, peepholes.empty() ? sums[i] : sums[i] + peepholes[i] * cell);
    };
    const Expr admit = gate(0, states[1]);
    const Expr kept = ((*d.op)->flag("input_forget") ? 1 - admit : gate(2, states[1])) * states[1];
    const Expr cell = kept + admit * d.gate(1, sums[3]);
    const Expr emit = gate(1, cell);
    return Exprs{emit * d.activations[2](cell), cell};
  };
}

/// The last states, and then the stack of the first of them.
Exprs swept(Rewriter& op, const Direction& direction, const Cell& cell) {
  const bool backwards = direction.index == 1 || op->text("direction") == "reverse";
  const Expr steps = size_value(op, op->shape()[0]);
  const Expr lengths = op["sequence_lens"] ? unsqueezed(cast_to(op["sequence_lens"], DType::Int64), {1}) : Expr();
  Operands operands{steps, {}, direction.initial("initial_h")};
  if (op->is(lstm)) operands.emplace_back(direction.initial("initial_c"));
  const auto step = [&](const Exprs& inputs) -> Exprs {
    const Expr time = backwards ? steps - 1 - inputs[0] : inputs[0];
    Exprs next = cell(gathered(direction.inputs, time, 0), sublist(inputs, 1));
    Expr output = next[0];
    if (lengths) {
      const Expr is_running = time < lengths;
      output = select(is_running, output, 0);
      for (std::size_t i = 0; i < next.size(); ++i) next[i] = select(is_running, next[i], inputs[i + 1]);
    }
    return joined(joined({op.scalar(1, DType::Bool)}, next), {output});
  };
  Exprs results = op.build_all(for_loop, operands, {}, {step});
  if (backwards) results.back() = reversed(results.back(), 0);
  for (std::size_t i = 0; lengths && i + 1 < results.size(); ++i) results[i] = select(lengths > 0, results[i], 0);
  return results;
}

OpDef layer(std::string name, Cell (*make_cell)(const Direction&), OpDef rest) {
  rest.name = std::move(name);
  rest.operands = joined({data("x"), data("weight_ih"), data("weight_hh"), maybe(data("bias")),
                          maybe(indices("sequence_lens")), maybe(data("initial_h"))},
                         rest.operands);
  rest.attributes = joined({choice("direction", {"forward", "reverse", "bidirectional"}),
                            {"activations", Texts()},
                            {"activation_alpha", Reals()},
                            {"activation_beta", Reals()},
                            {"clip", 0.0}},
                           rest.attributes);
  rest.accepts = Accepts::Floats;
  rest.infer = recurrent_types;
  rest.decompose = [make_cell](Rewriter& op) -> Exprs {
    const std::vector<Exprs> sweeps = map(iota(0, direction_count(*op)), [&](int64_t index) {
      const Direction direction(op, index);
      return swept(op, direction, make_cell(direction));
    });
    const int64_t states = std::ssize(sweeps[0]) - 1;
    const auto both = [&](int64_t i) -> Exprs { return map(sweeps, [&](const Exprs& sweep) { return sweep[i]; }); };
    return joined({stacked(both(states), 1)}, map(iota(0, states), [&](int64_t i) { return stacked(both(i), 0); }));
  };
  return rest;
}

}  // namespace

const OpDef rnn = layer("rnn", rnn_cell, {.result_count = 2});
const OpDef gru = layer("gru", gru_cell, {.attributes = {{"linear_before_reset", false}}, .result_count = 2});
const OpDef lstm = layer("lstm", lstm_cell,
                         {.operands = {maybe(data("initial_c")), maybe(data("peephole"))},
                          .attributes = {{"input_forget", false}},
                          .result_count = 3});

void add_recurrent_ops(OpTable& table) { table.add("recurrent", {rnn, gru, lstm}); }

}  // namespace graphmill::ops
