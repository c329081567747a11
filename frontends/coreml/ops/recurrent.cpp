#include "ops/recurrent.h"

#include "frontends/coreml/node.h"
#include "ops/algebra.h"
#include "ops/formulas/gates.h"
#include "support/text.h"

namespace graphmill::from_coreml {
namespace {

struct Cell {
  const OpDef* def;
  std::vector<std::pair<std::string_view, std::string>> activations;  // parameters, with their defaults
};

Attributes activations(const Node& node, const Cell& cell, int64_t directions) {
  struct Function {
    std::string name;
    Reals alpha;
    Reals beta;
  };
  const Function hard_sigmoid{"HardSigmoid", {0.2}, {0.5}};
  const std::map<std::string, Function> known{{"tanh", {"Tanh"}},
                                              {"scaled_tanh", {"Tanh"}},
                                              {"sigmoid", {"Sigmoid"}},
                                              {"relu", {"Relu"}},
                                              {"linear", {"Affine", {1}, {0}}},
                                              {"hard_sigmoid", hard_sigmoid},
                                              {"sigmoid_hard", hard_sigmoid}};
  Texts names;
  Reals alphas;
  Reals betas;
  bool are_usual = true;
  for (int64_t direction = 0; direction < directions; ++direction) {
    for (const auto& [parameter, usual] : cell.activations) {
      const std::string word = node.word(parameter, usual);
      require(known.contains(word), "the activation {} is unknown", quote(word));
      const Function& function = known.at(word);
      names.push_back(function.name);
      alphas = joined(alphas, function.alpha);
      betas = joined(betas, function.beta);
      are_usual = are_usual && word == usual;
    }
  }
  if (are_usual) return {};
  return {{"activations", names}, {"activation_alpha", alphas}, {"activation_beta", betas}};
}

/// Core ML lays the directions of a state side by side, and has a set of weights for each.
class Layer {
 public:
  Layer(const Node& node, Cell cell)
      : node_(&node),
        cell_(std::move(cell)),
        direction_(node.word("direction", "forward")),
        directions_(direction_ == "bidirectional" ? 2 : 1),
        hidden_(node["weight_hh"].dim(1)) {}

  Exprs build() const {
    const Node& node = *node_;
    require(!node.has("clip"), "a bound on the cell state is not supported");
    require(!node.flag("reset_after") && !node.has("input_bias"), "reset_after and input_bias are not supported");
    const Expr bias = parameter("bias");
    Operands operands{
        node["x"], parameter("weight_ih"), parameter("weight_hh"), bias ? padded(bias, {0}, {bias.dim(1)}) : bias,
        {},        state("initial_h")};
    if (cell_.def == &ops::lstm) operands.insert(operands.end(), {state("initial_c"), parameter("peephole")});
    const Attributes attributes = joined(activations(node, cell_, directions_), {{"direction", direction_}});
    const Exprs ours = cell_.def->all(operands, attributes);

    const Exprs states = map(sublist(ours, 1), [&](const Expr& last) { return side_by_side(last, 0); });
    if (!node.flag("output_sequence")) return joined({unsqueezed(states[0], {0})}, states);
    const Expr sequence = side_by_side(ours[0], 1);
    return joined({direction_ == "reverse" ? reversed(sequence, 0) : sequence}, states);
  }

 private:
  /// [directions, gates * hidden, ...]; empty if no direction has it.
  Expr parameter(const std::string& name) const {
    const Texts names = sublist(Texts{name, name + "_back"}, 0, directions_);
    if (std::ranges::none_of(names, [&](const std::string& each) { return node_->has(each); })) return {};
    const DType dtype = (*node_)["x"].dtype();
    const Ints gates = formulas::gate_permutation(*cell_.def, name, formulas::coreml_gates, formulas::core_gates);
    const Exprs parts = map(names, [&](const std::string& each) {
      if (!node_->has(each)) return full(node_->builder(), {hidden_ * std::ssize(gates)}, 0, dtype);
      return formulas::reordered_gates(cast_to((*node_)[each], dtype), gates);
    });
    return stacked(parts, 0);
  }

  Expr state(std::string_view name) const {
    return stacked(chunks(cast_to((*node_)[name], (*node_)["x"].dtype()), 1, directions_), 0);
  }

  Expr side_by_side(const Expr& x, int64_t axis) const {
    return squeezed(concatenated(chunks(x, axis, directions_), -1), {axis});
  }

  const Node* node_;
  Cell cell_;
  std::string direction_;
  int64_t directions_;
  Dim hidden_;
};

}  // namespace

void add_recurrent_importers(ImporterTable& table) {
  const std::vector<Cell> cells{
      {&ops::rnn, {{"activation", "tanh"}}},
      {&ops::gru, {{"recurrent_activation", "sigmoid"}, {"activation", "tanh"}}},
      {&ops::lstm, {{"recurrent_activation", "sigmoid"}, {"cell_activation", "tanh"}, {"activation", "tanh"}}}};
  for (const Cell& cell : cells) table[cell.def->name] = [cell](const Node& node) { return Layer(node, cell).build(); };
}

}  // namespace graphmill::from_coreml
