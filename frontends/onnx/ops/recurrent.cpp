#include "ops/recurrent.h"

#include "frontends/onnx/table.h"
#include "import/layouts.h"
#include "ops/positional.h"

namespace graphmill::from_onnx {
namespace {

Importer layer(const OpDef& def) {
  return [&def](Node& node) {
    Attributes attributes = node.attributes();
    std::erase_if(attributes, [](const NamedAttribute& each) {
      return each.name == "hidden_size" || each.name == "layout" || each.name == "output_sequence";
    });
    return node.flag("layout") ? with_batch_first(def, node.inputs(), attributes)
                               : node.build(def, node.inputs(), attributes);
  };
}

}  // namespace

void add_recurrent_importers(ImporterTable& table) {
  table.add("RNN", layer(ops::rnn));
  table.add("GRU", layer(ops::gru));
  table.add("LSTM", layer(ops::lstm));
  table.direct("ReverseSequence", ops::reverse_sequence, {{"batch_axis", 1}, {"time_axis", 0}});
}

}  // namespace graphmill::from_onnx
