#include "ops/recurrent.h"

#include "frontends/coreml/neuralnetwork/layer.h"
#include "frontends/coreml/neuralnetwork/weights.h"
#include "ops/algebra.h"
#include "ops/formulas/control.h"
#include "ops/linear.h"
#include "support/text.h"

namespace graphmill::from_coreml {
namespace {

using namespace ops;

/// What goes into a gate is clipped to this, and by default an LSTM's cell too.
constexpr double usual_limit = 50;

/// An activation under the name that the core's layers know. Its parameters, if unset, are not 0 but the usual ones.
struct Function {
  explicit Function(const Message& activation) {
    const std::string_view kind = activation.which().name;
    const std::map<std::string_view, Function> known{{"sigmoid", {"Sigmoid"}},
                                                     {"tanh", {"Tanh"}},
                                                     {"ReLU", {"Relu"}},
                                                     {"linear", {"Affine", {1, 0}}},
                                                     {"scaledTanh", {"ScaledTanh", {1, 1}}},
                                                     {"sigmoidHard", {"HardSigmoid", {0.2, 0.5}}}};
    require(known.contains(kind), "{} cannot be the activation of a recurrent layer", kind);
    *this = known.at(kind);
    const Message p = activation[kind];
    if (!parameters.empty() && (p.real("alpha") != 0 || p.real("beta") != 0))
      parameters = {p.real("alpha"), p.real("beta")};
  }
  Function(std::string name, Reals parameters = {}) : name(std::move(name)), parameters(std::move(parameters)) {}

  /// Whether it stays within ±1, and is level from the limit on.
  bool is_bounded() const {
    return name == "Sigmoid" || name == "Tanh" || (name == "HardSigmoid" && parameters == Reals{0.2, 0.5}) ||
           (name == "ScaledTanh" && parameters == Reals{1, 1});
  }

  std::string name;
  Reals parameters;
};

/// One direction of a layer. Sequences are [steps, batch, size] here, and states [batch, size].
class Direction {
 public:
  Direction(const Layer& layer, Message weights, const std::vector<Message>& activations, bool is_reversed)
      : layer_(&layer),
        weights_(std::move(weights)),
        functions_(activations.begin(), activations.end()),
        size_(layer->size("outputVectorSize")),
        x_(squeezed(layer.sequence(), {3, 4})) {
    if (is_reversed) x_ = reversed(x_, 0);
  }

  /// The states in the order in which they were computed, and the last. `gates` are the stems of the weights' names.
  Exprs run(const OpDef& def, const Texts& gates, bool has_bias, int64_t first_state) const {
    return core_layer(def, weights_of(gates, has_bias), {state(first_state)}, {});
  }

  Exprs run_lstm(const Message& options, int64_t first_state) const {
    const Texts gates{"inputGate", "outputGate", "forgetGate", "blockInput"};
    Exprs weights = weights_of(gates, options.flag("hasBiasVectors"));
    if (options.flag("forgetBias")) {
      const Expr ones = padded(full(builder(), {size_}, 1, DType::Float32), {2 * size_}, {size_});
      weights[2] = affine(ones, {}, weights[2]);
    }
    const Expr peephole =
        options.flag("hasPeepholeVectors") ? stacked_gates(sublist(gates, 0, 3), "PeepholeVector", {size_}) : Expr();
    const bool couples = options.flag("coupledInputAndForgetGate");
    const Exprs states{state(first_state), state(first_state + 1)};
    const double limit = options.real("cellClipThreshold", usual_limit);
    // From zeros, a cell grows by at most 1 in a step.
    const bool stays_within = limit >= 1e30 || (!states[1] && is_bounded() && x_.dim(0).bounds().max <= limit);
    if (stays_within) return core_layer(lstm, weights, {states[0], states[1], peephole}, {{"input_forget", couples}});
    return clipped_lstm(weights, peephole, states, limit, couples);
  }

 private:
  Builder& builder() const { return layer_->builder(); }

  bool is_bounded() const { return std::ranges::all_of(functions_, &Function::is_bounded); }

  Expr state(int64_t position) const {
    if (position >= layer_->input_count()) return {};
    return expanded(reshaped((*layer_)[position], {-1, size_}), {x_.dim(1), size_});
  }

  Expr stacked_gates(const Texts& gates, const std::string& suffix, const Ints& shape) const {
    const auto of_gate = [&](const std::string& gate) {
      std::string field = gate + suffix;
      field[0] = static_cast<char>(std::tolower(field[0]));
      return at(field, [&] { return float_weights(builder(), weights_[field], shape); });
    };
    return concatenated(map(gates, of_gate), 0);
  }

  Exprs weights_of(const Texts& gates, bool has_bias) const {
    return {stacked_gates(gates, "WeightMatrix", {size_, (*layer_)->size("inputVectorSize")}),
            stacked_gates(gates, "RecursionMatrix", {size_, size_}),
            has_bias ? stacked_gates(gates, "BiasVector", {size_}) : Expr()};
  }

  void require_functions(std::size_t count) const {
    require(functions_.size() == count, "needs {} activations, not {}", count, functions_.size());
  }

  Exprs core_layer(const OpDef& def, const Exprs& weights, const Exprs& states, const Attributes& more) const {
    const Texts usual = &def == &lstm  ? Texts{"Sigmoid", "Tanh", "Tanh"}
                        : &def == &gru ? Texts{"Sigmoid", "Tanh"}
                                       : Texts{"Tanh"};
    require_functions(usual.size());
    const Texts names = map(functions_, std::mem_fn(&Function::name));
    Reals alphas;
    Reals betas;
    for (const Function& function : functions_) {
      alphas = joined(alphas, sublist(function.parameters, 0, 1));
      betas = joined(betas, sublist(function.parameters, 1));
    }
    const Expr bias = weights[2] ? padded(weights[2], {0}, {weights[2].dim(0)}) : Expr();
    const Exprs operands = map(joined({weights[0], weights[1], bias, Expr()}, states),
                               [](const Expr& operand) { return operand ? unsqueezed(operand, {0}) : operand; });
    Exprs results =
        def.all(Operands(joined({x_}, operands)), joined(more, {{"activations", names == usual ? Texts() : names},
                                                                {"activation_alpha", alphas},
                                                                {"activation_beta", betas},
                                                                {"clip", is_bounded() ? 0 : usual_limit}}));
    for (Expr& result : results) result = squeezed(result, {-3});
    return results;
  }

  Expr apply(std::size_t which, const Expr& x) const {
    const auto& [name, p] = functions_[which];
    if (p.empty()) return layer_->as_op(lower_case(name), {{"x", x}})[0];
    const char* type = name == "Affine" ? "linear_activation" : name == "ScaledTanh" ? "scaled_tanh" : "sigmoid_hard";
    return layer_->as_op(type, {{"x", x}, {"alpha", p[0]}, {"beta", p[1]}})[0];
  }

  /// The core's LSTM has no limit for its cell.
  Exprs clipped_lstm(const Exprs& weights, const Expr& peephole, Exprs states, double limit, bool couples) const {
    require_functions(3);
    const Exprs peepholes = peephole ? chunks(peephole, 0, 3) : Exprs(4);
    const auto step = [&](const Exprs& given) {
      const Exprs sums = chunks(given[2] + linear(given[0], weights[1]), 1, 4);
      const auto gate = [&](std::size_t i, const Expr& cell) {
        const Expr sum = cell && peephole ? sums[i] + peepholes[i] * cell : sums[i];
        return apply(i == 3 ? 1 : 0, is_bounded() ? sum : clip(sum, -usual_limit, usual_limit));
      };
      const Expr admit = gate(0, given[1]);
      const Expr kept = (couples ? 1 - admit : gate(2, given[1])) * given[1];
      const Expr cell = clip(kept + admit * gate(3, {}), -limit, limit);
      const Expr emit = gate(1, cell);
      const Expr hidden = emit * apply(2, cell);
      return Exprs{hidden, cell, hidden};
    };
    for (Expr& each : states) each = each ? each : full(builder(), {x_.dim(1), size_}, 0, DType::Float32);
    const Expr inputs = linear(x_, weights[0], weights[2]);
    if (x_.dim(0) != 1) return picked<Expr>(formulas::scan(states, {{inputs}}, step), {2, 0, 1});
    const Exprs last = step({states[0], states[1], squeezed(inputs, {0})});
    return {unsqueezed(last[0], {0}), last[0], last[1]};
  }

  const Layer* layer_;
  Message weights_;
  std::vector<Function> functions_;
  int64_t size_;
  Expr x_;
};

/// From a direction's results to [steps or 1, batch, size, 1, 1].
Exprs as_blobs(Exprs results, bool gives_sequence) {
  for (Expr& last : std::span(results).subspan(1)) last = unsqueezed(last, {0});
  if (!gives_sequence) results[0] = results[1];
  return map(results, [](const Expr& result) { return unsqueezed(result, {3, 4}); });
}

Exprs bidirectional_lstm(const Layer& layer) {
  const std::vector<Message> weights = layer->all("weightParams");
  require(weights.size() == 2, "needs two sets of weights, not {}", weights.size());
  const Message options = (*layer)["params"];
  const auto run = [&](int64_t i, std::string_view activations) {
    return as_blobs(Direction(layer, weights[i], layer->all(activations), i == 1).run_lstm(options, 1 + 2 * i),
                    options.flag("sequenceOutput"));
  };
  const Exprs ahead = run(0, "activationsForwardLSTM");
  const Exprs behind = run(1, "activationsBackwardLSTM");
  return {concatenated({ahead[0], reversed(behind[0], 0)}, 2), ahead[1], ahead[2], behind[1], behind[2]};
}

}  // namespace

void add_recurrent_layers(LayerTable& table) {
  table["simpleRecurrent"] = [](const Layer& layer) {
    const Direction direction(layer, *layer, layer->all("activation"), layer->flag("reverseInput"));
    return as_blobs(direction.run(rnn, {""}, layer->flag("hasBiasVector"), 1), layer->flag("sequenceOutput"));
  };
  table["gru"] = [](const Layer& layer) {
    const Direction direction(layer, *layer, layer->all("activations"), layer->flag("reverseInput"));
    return as_blobs(direction.run(gru, {"updateGate", "resetGate", "outputGate"}, layer->flag("hasBiasVectors"), 1),
                    layer->flag("sequenceOutput"));
  };
  table["uniDirectionalLSTM"] = [](const Layer& layer) {
    const Direction direction(layer, (*layer)["weightParams"], layer->all("activations"), layer->flag("reverseInput"));
    return as_blobs(direction.run_lstm((*layer)["params"], 1), (*layer)["params"].flag("sequenceOutput"));
  };
  table["biDirectionalLSTM"] = bidirectional_lstm;
}

}  // namespace graphmill::from_coreml
