#include "ops/recurrent.h"

#include "frontends/pytorch/aten/linear.h"
#include "frontends/pytorch/aten/quantised.h"
#include "frontends/pytorch/table.h"
#include "ops/activation.h"
#include "ops/formulas/gates.h"
#include "ops/shaping.h"

namespace graphmill::from_pytorch {
namespace {

using namespace ops;

/// The weights of one direction of one layer. The biases may be absent.
struct Direction {
  Expr weight_ih;
  Expr weight_hh;
  Expr bias_ih;
  Expr bias_hh;
};

std::vector<Direction> directions_of(Node& node, int64_t count) {
  const IValues& given = node["params"].items();
  const int64_t each = node.flag("has_biases") ? 4 : 2;
  if (!given.empty() && !given[0].if_tensor()) {
    node.ignore({"dtype", "use_dynamic"});
    node.import().warn(
        "a quantised recurrent layer is computed without rounding its input and state to 8 bits, so "
        "results differ a little from PyTorch's");
    require(std::ssize(given) == count, "has weights for {} layers, not {}", given.size(), count);
    return map(given, [&](const IValue& cell) {
      const IValues& packed = packed_state(cell).at(4).items();
      const IValues& input = packed_state(packed.at(0));
      const IValues& hidden = packed_state(packed.at(1));
      return Direction{node.expr(input.at(0)), node.expr(hidden.at(0)), node.expr(input.at(1)),
                       node.expr(hidden.at(1))};
    });
  }
  require(std::ssize(given) == count * each,
          "an LSTM with proj_size is not supported; export after run_decompositions()");
  const Exprs weights = node.tensors("params");
  return map(iota(0, count), [&](int64_t i) {
    const Exprs own = joined(sublist<Expr>(weights, i * each, (i + 1) * each), {Expr(), Expr()});
    return Direction{own[0], own[1], own[2], own[3]};
  });
}

/// The operands of one layer, from `x` to `bias`.
Exprs layer_operands(const OpDef& def, const Expr& x, const std::vector<Direction>& directions) {
  const Ints order = formulas::gate_permutation(def, "weight_ih", formulas::pytorch_gates, formulas::core_gates);
  const auto both = [&](Expr Direction::* weight) {
    return stacked(
        map(directions, [&](const Direction& each) { return formulas::reordered_gates(each.*weight, order); }), 0);
  };
  const Expr bias =
      directions[0].bias_ih ? concatenated({both(&Direction::bias_ih), both(&Direction::bias_hh)}, 1) : Expr();
  return {x, both(&Direction::weight_ih), both(&Direction::weight_hh), bias};
}

Importer recurrent(const OpDef& def, const char* activation = nullptr) {
  return [&def, activation](Node& node) {
    require(!node.flag("train") || node.real("dropout") == 0,
            "the model was saved in training mode; call model.eval() first");
    require(!node.has("batch_sizes"), "packed sequences are not supported; pass a padded batch");
    node.ignore({"dropout"});
    const int64_t width = node.flag("bidirectional") ? 2 : 1;
    const int64_t layers = node.integer("num_layers");
    require(layers > 0 && layers <= largest_dim, "cannot have {} layers", layers);
    const std::vector<Direction> directions = directions_of(node, layers * width);
    Attributes attributes{{"direction", width == 2 ? "bidirectional" : "forward"}};
    if (&def == &gru) attributes.push_back({"linear_before_reset", true});
    if (activation) attributes.push_back({"activations", Texts(width, activation)});

    const Exprs starts = node["hx"].is_sequence() ? node.tensors("hx") : node.tensor("hx");
    std::vector<Exprs> ends(starts.size());
    Expr x = node.flag("batch_first") ? moved_axis(node.self(), 0, 1) : node.self();
    for (const int64_t layer : iota(0, layers)) {
      Exprs operands =
          joined(layer_operands(def, x, sublist(directions, layer * width, (layer + 1) * width)), {Expr()});
      for (const Expr& start : starts) {
        const bool is_zero = start.made_by(fill) ? start.made_by(fill)->operand("value")->scalar() == 0
                                                 : start->constant() && start->constant()->uniform_value() == 0;
        operands.push_back(is_zero ? Expr() : sliced(start, 0, layer * width, (layer + 1) * width));
      }
      const Exprs results = def.all(operands, attributes);
      x = width == 1 ? squeezed(results[0], {1}) : flattened(transposed(results[0], {0, 2, 1, 3}), 2);
      for (std::size_t i = 0; i < ends.size(); ++i) ends[i].push_back(results.at(i + 1));
    }
    return Exprs(joined({node.flag("batch_first") ? moved_axis(x, 0, 1) : x},
                        map(ends, [](const Exprs& parts) { return concatenated(parts, 0); })));
  };
}

Expr from_input(Node& node) { return dense(node.self(), node.tensor("w_ih"), node.tensor("b_ih")); }
Expr from_state(Node& node, const Expr& state) { return dense(state, node.tensor("w_hh"), node.tensor("b_hh")); }

Exprs lstm_cell(Node& node) {
  const Exprs state = node.tensors("hx");
  require(state.size() == 2, "needs two states");
  const Exprs gates = chunks(from_input(node) + from_state(node, state[0]), -1, 4);
  const Expr cell = sigmoid(gates[1]) * state[1] + sigmoid(gates[0]) * tanh(gates[2]);
  return {sigmoid(gates[3]) * tanh(cell), cell};
}

Expr gru_cell(Node& node) {
  const Expr state = node.tensor("hx");
  const Exprs x = chunks(from_input(node), -1, 3);
  const Exprs h = chunks(from_state(node, state), -1, 3);
  const Expr candidate = tanh(x[2] + sigmoid(x[0] + h[0]) * h[2]);
  return candidate + sigmoid(x[1] + h[1]) * (state - candidate);
}

}  // namespace

void add_recurrent_importers(AtenTable& table) {
  table.add("lstm quantized_lstm", recurrent(lstm));
  table.add("gru quantized_gru", recurrent(gru));
  table.add("rnn_tanh", recurrent(rnn));
  table.add("rnn_relu", recurrent(rnn, "Relu"));
  table.add("lstm_cell", lstm_cell);
  table.add("gru_cell", gru_cell);
  table.add("rnn_tanh_cell", [](Node& node) { return tanh(from_input(node) + from_state(node, node.tensor("hx"))); });
  table.add("rnn_relu_cell", [](Node& node) { return relu(from_input(node) + from_state(node, node.tensor("hx"))); });
}

}  // namespace graphmill::from_pytorch
