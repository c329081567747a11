#include "ops/recurrent.h"

#include "frontends/onnx/table.h"
#include "ops/algebra.h"
#include "ops/positional.h"

namespace graphmill::from_onnx {
namespace {

Importer layer(const OpDef& def) {
  return [&def](Node& node) {
    Attributes attributes = node.attributes();
    std::erase_if(attributes, [](const NamedAttribute& each) {
      return each.name == "hidden_size" || each.name == "layout" || each.name == "output_sequence";
    });
    if (!node.flag("layout")) return node.build(def, node.inputs(), attributes);
    // The batch comes first in x, in the initial states and in the results.
    Exprs inputs = node.inputs();
    for (const std::size_t position : {0, 5, 6}) {
      if (node.optional_input(position)) inputs[position] = moved_axis(inputs[position], 0, 1);
    }
    return Exprs(
        map(node.build(def, inputs, attributes), [](const Expr& result) { return moved_axis(result, -2, 0); }));
  };
}

}  // namespace

void add_recurrent_importers(Table& table) {
  table.add("RNN", layer(ops::rnn));
  table.add("GRU", layer(ops::gru));
  table.add("LSTM", layer(ops::lstm));
  table.direct("ReverseSequence", ops::reverse_sequence, {{"batch_axis", 1}, {"time_axis", 0}});
}

}  // namespace graphmill::from_onnx
