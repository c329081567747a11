#include "ops/recurrent.h"

#include "frontends/onnx/table.h"
#include "import/layouts.h"
#include "ops/algebra.h"
#include "ops/positional.h"
#include "ops/quantisation.h"

namespace graphmill::from_onnx {
namespace {

Exprs build_layer(const Node& node, const OpDef& def, const Exprs& operands) {
  Attributes attributes = node.attributes();
  std::erase_if(attributes, [](const NamedAttribute& each) {
    return each.name == "hidden_size" || each.name == "layout" || each.name == "output_sequence";
  });
  return node.flag("layout") ? with_batch_first(def, operands, attributes) : node.build(def, operands, attributes);
}

Importer layer(const OpDef& def) {
  return [&def](Node& node) { return build_layer(node, def, node.inputs()); };
}

/// From [directions, inputs, gates], with a scale and a zero point for each direction or for each of its gates.
Expr real_weight(const Node& node, std::size_t position, std::size_t scale_position) {
  const Expr steps = transposed(node.input(position), {0, 2, 1});
  const auto by_row = [&](const Expr& x) {
    return reshaped(expanded(reshaped(x, {steps.dim(0), -1}), sublist(steps.shape(), 0, 2)), {-1});
  };
  const Expr rows = ops::dequantize(
      {reshaped(steps, {-1, steps.dim(2)}), by_row(node.input(scale_position)), by_row(node.input(scale_position + 1))},
      {{"axis", 0}});
  return reshaped(rows, steps.shape());
}

Exprs dynamic_quantize_lstm(Node& node) {
  node.note("computed without rounding its input and state to 8 bits, so results differ a little from onnxruntime's");
  Exprs operands = sublist(node.inputs(), 0, 8);
  const Exprs weights{real_weight(node, 1, 8), real_weight(node, 2, 10)};
  std::ranges::copy(weights, operands.begin() + 1);
  return build_layer(node, ops::lstm, operands);
}

}  // namespace

void add_recurrent_importers(ImporterTable& table) {
  table.add("RNN", layer(ops::rnn));
  table.add("GRU", layer(ops::gru));
  table.add("LSTM", layer(ops::lstm));
  table.add("com.microsoft.DynamicQuantizeLSTM", dynamic_quantize_lstm);
  table.direct("ReverseSequence", ops::reverse_sequence, {{"batch_axis", 1}, {"time_axis", 0}});
}

}  // namespace graphmill::from_onnx
