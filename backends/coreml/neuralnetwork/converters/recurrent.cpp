#include "backends/coreml/lowerings.h"
#include "backends/coreml/neuralnetwork/converters.h"
#include "backends/coreml/neuralnetwork/weight_params.h"
#include "ops/coreml.h"
#include "tensor/deferred.h"

namespace graphmill::to_coreml {
namespace {

/// Each gate has weights of its own. These are the fields for the rows of one of the op's operands, in their order.
Fields gate_weights(Layers& layers, const std::string& operand, const Texts& gates, const std::string& suffix) {
  if (!layers->has(operand)) return {};
  const Constant& all = layers.need_constant(operand);
  const int64_t size = all.size() / std::ssize(gates);
  return map(iota(0, std::ssize(gates)), [&](int64_t i) {
    return Field(gates[i] + suffix, plain_weights(deferred::strided(all, {size}, {1}, i * size)));
  });
}

Fields activations(Layers& layers, std::string_view field, const Texts& attributes) {
  return map(attributes, [&](const std::string& name) { return Field(field, Fields{{layers->text(name), Fields()}}); });
}

Fields rnn_parameters(Layers& layers) {
  return activations(layers, "activation", {"activation"})
      .add({{"sequenceOutput", true}, {"hasBiasVector", layers->has("bias")}})
      .add(gate_weights(layers, "weight_ih", {""}, "weightMatrix"))
      .add(gate_weights(layers, "weight_hh", {""}, "recursionMatrix"))
      .add(gate_weights(layers, "bias", {""}, "biasVector"));
}

Fields gru_parameters(Layers& layers) {
  const Texts gates{"resetGate", "outputGate", "updateGate"};
  return activations(layers, "activations", {"recurrent_activation", "activation"})
      .add({{"sequenceOutput", true}, {"hasBiasVectors", layers->has("bias")}})
      .add(gate_weights(layers, "weight_ih", gates, "WeightMatrix"))
      .add(gate_weights(layers, "weight_hh", gates, "RecursionMatrix"))
      .add(gate_weights(layers, "bias", gates, "BiasVector"));
}

Fields lstm_parameters(Layers& layers, int64_t directions) {
  const Texts gates{"inputGate", "forgetGate", "outputGate", "blockInput"};
  const Texts functions{"recurrent_activation", "cell_activation", "activation"};
  Fields parameters{{"params", Fields{{"sequenceOutput", true},
                                      {"hasBiasVectors", layers->has("bias")},
                                      {"hasPeepholeVectors", layers->has("peephole")},
                                      {"cellClipThreshold", highest(DType::Float32)}}}};
  for (const std::string& back : sublist(Texts{"", "_back"}, 0, directions)) {
    const char* field = directions == 1 ? "activations"
                        : back.empty()  ? "activationsForwardLSTM"
                                        : "activationsBackwardLSTM";
    parameters.add(activations(layers, field, functions));
    parameters.emplace_back("weightParams",
                            gate_weights(layers, "weight_ih" + back, gates, "WeightMatrix")
                                .add(gate_weights(layers, "weight_hh" + back, gates, "RecursionMatrix"))
                                .add(gate_weights(layers, "bias" + back, gates, "BiasVector"))
                                .add(gate_weights(layers, "peephole" + back, sublist(gates, 0, 3), "PeepholeVector")));
  }
  return parameters;
}

/// A sequence is [steps, batch, size, 1, 1], and each direction has states of its own, [1, batch, size, 1, 1].
Blobs convert_recurrent(Layers& layers) {
  object_unless(layers->flag("output_sequence"), "its layer is written with the whole sequence");
  const bool is_lstm = layers->is(ops::coreml::lstm);
  const int64_t directions = layers->text("direction") == "bidirectional" ? 2 : 1;
  const Texts states = is_lstm ? Texts{"initial_h", "initial_c"} : Texts{"initial_h"};
  std::vector<Blobs> initial;
  for (const std::string& state : states) {
    const Blob all = layers.add("expandDims", {layers[state]}, {{"axes", Ints{0, 3, 4}}});
    initial.push_back(directions == 1 ? all : layers.add({"splitND", {all}, {{"axis", 2}, {"numSplits", 2}}, 2}));
  }
  Blobs inputs = layers.add("expandDims", {layers["x"]}, {{"axes", Ints{3, 4}}});
  for (const int64_t direction : iota(0, directions)) {
    for (const Blobs& state : initial) inputs.push_back(state[direction]);
  }

  const bool is_gru = layers->is(ops::coreml::gru);
  Fields parameters = is_lstm  ? lstm_parameters(layers, directions)
                      : is_gru ? gru_parameters(layers)
                               : rnn_parameters(layers);
  const Shape& weight = layers->shape("weight_ih");
  parameters.add({{"inputVectorSize", weight[1].value()}, {"outputVectorSize", layers->shape("weight_hh")[1].value()}});
  if (layers->text("direction") == "reverse") parameters.emplace_back("reverseInput", true);
  const char* kind = directions == 2 ? "biDirectionalLSTM"
                     : is_lstm       ? "uniDirectionalLSTM"
                     : is_gru        ? "gru"
                                     : "simpleRecurrent";
  const Blobs outputs = layers.add({kind, inputs, parameters, inputs.size()});

  Blobs results = layers.add("squeeze", {outputs[0]}, {{"axes", Ints{3, 4}}});
  for (std::size_t i = 1; i <= states.size(); ++i) {
    const Blob last =
        directions == 1 ? outputs[i] : layers.add("concatND", {outputs[i], outputs[i + 2]}, {{"axis", 2}});
    results.push_back(layers.add("squeeze", {last}, {{"axes", Ints{0, 3, 4}}}));
  }
  return results;
}

}  // namespace

void add_recurrent_converters(LayerConverters& converters) {
  namespace native = ops::coreml;
  converters.add({native::rnn, native::gru, native::lstm}, convert_recurrent);
  add_recurrent_lowerings(converters.lowerings, converters.target());
}

}  // namespace graphmill::to_coreml
