#include "ops/recurrent.h"
#include "backends/coreml/lowerings.h"
#include "lower/widen.h"
#include "ops/algebra.h"
#include "ops/coreml.h"
#include "ops/formulas/gates.h"
#include "support/text.h"

namespace graphmill::to_coreml {
namespace {

/// How a core layer becomes Core ML's.
struct Layer {
  const OpDef* native;
  Texts activations;  // Core ML's attributes, in the order of the core's list
};

/// The attributes that name the activations, if Core ML has them and both directions agree.
std::optional<Attributes> activations_of(const Op& op, const Layer& layer, Target target) {
  const Texts names = map(op.attribute("activations").get<Texts>(), lower_case);
  // A neural network clips what goes into a gate, which changes the result unless the activation levels off.
  const Texts known = is_network(target) ? Texts{"tanh", "sigmoid"} : Texts{"tanh", "sigmoid", "relu"};
  Attributes attributes;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const std::size_t role = i % layer.activations.size();
    if (!contains(known, names[i]) || names[i] != names[role]) return std::nullopt;
    if (i == role) attributes.push_back({layer.activations[i], names[i]});
  }
  return attributes;
}

bool is_plain(const Op& op) {
  const auto is_constant = [&](std::string_view name) { return !op.def().has_operand(name) || op.is_constant(name); };
  const bool runs_every_step =
      !op.has("sequence_lens") || op.elements("sequence_lens") == Shape(op.shape()[1].value(), op.shape()[0]);
  return runs_every_step && op.real("clip") == 0 &&
         std::ranges::all_of(Texts{"weight_ih", "weight_hh", "bias", "peephole"}, is_constant) &&
         !(op.is(ops::gru) && op.flag("linear_before_reset")) && !(op.is(ops::lstm) && op.flag("input_forget"));
}

/// Core ML's op for `count` of the layer's directions. It gives the core's results.
Exprs run_directions(Rewriter& op, const Layer& layer, const Attributes& activations, int64_t first, int64_t count) {
  const Dim batch = op->shape()[1];
  const Dim hidden = op["weight_hh"].dim(2);
  const auto parameter = [&](std::string_view name, int64_t direction) {
    if (!op[name] || direction == count) return Expr();
    Expr own = gathered(op[name], first + direction, 0);
    if (name == "bias") own = ops::add(Operands(chunks(own, 0, 2)));
    return formulas::reordered_gates(
        own, formulas::gate_permutation(op->def(), name, formulas::core_gates, formulas::coreml_gates));
  };
  const auto state = [&](std::string_view name) {
    if (!op[name]) return full(op, {batch, count * hidden}, 0, op->dtype());
    const Expr own = sliced(op[name], 0, first, first + count);
    return reshaped(count == 1 ? own : moved_axis(own, 0, 1), {batch, count * hidden});
  };
  const auto weights = [&](int64_t direction) {
    return map(Texts{"weight_ih", "weight_hh", "bias"}, [&](const auto& name) { return parameter(name, direction); });
  };
  Exprs operands = joined({op["x"], state("initial_h")}, weights(0));
  if (op->is(ops::lstm)) {
    operands = joined(joined(operands, {state("initial_c"), parameter("peephole", 0)}), weights(1));
    operands.push_back(parameter("peephole", 1));
  }
  const bool is_reverse = first == 1 || op->text("direction") == "reverse";
  const std::string_view direction = count == 2 ? "bidirectional" : is_reverse ? "reverse" : "forward";
  Exprs results = layer.native->all(Operands(operands), updated(activations, {{"direction", direction}}));
  if (is_reverse) results[0] = reversed(results[0], 0);
  return map(results, [&](const Expr& result) {
    if (count == 1) return unsqueezed(result, {-3});
    return moved_axis(reshaped(result, joined(sublist(result.shape(), 0, -1), {count, hidden})), -2, -3);
  });
}

Lowering as_native(const Layer& layer, Target target) {
  return [layer, target](Rewriter& op) -> Exprs {
    const std::optional<Attributes> activations = activations_of(*op, layer, target);
    if (!activations || !is_plain(*op)) return {};
    if (op->dtype() == DType::Float16 && target < Target::IOS17) return lowering::widen(op, DType::Float32);
    const int64_t directions = op["weight_hh"].dim(0).value();
    if (directions == 1 || op->is(ops::lstm)) return run_directions(op, layer, *activations, 0, directions);
    const Exprs forward = run_directions(op, layer, *activations, 0, 1);
    const Exprs backward = run_directions(op, layer, *activations, 1, 1);
    return {concatenated({forward[0], backward[0]}, 1), concatenated({forward[1], backward[1]}, 0)};
  };
}

}  // namespace

void add_recurrent_lowerings(LoweringTable& lowerings, Target target) {
  namespace native = ops::coreml;
  lowerings.add({ops::rnn}, as_native({&native::rnn, {"activation"}}, target));
  lowerings.add({ops::gru}, as_native({&native::gru, {"recurrent_activation", "activation"}}, target));
  lowerings.add({ops::lstm},
                as_native({&native::lstm, {"recurrent_activation", "cell_activation", "activation"}}, target));
}

}  // namespace graphmill::to_coreml
