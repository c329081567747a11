#include "backends/onnx/exporters.h"

namespace graphmill::to_onnx {

Inputs inputs_of(const Op& op) {
  const Values operands = op.operands();
  return {operands.begin(), operands.end()};
}

void ExporterTable::direct(const OpDef& def, const std::string& type) {
  add(def, [type](const Op& op, int64_t) { return NodeSpec{type, inputs_of(op), op.attributes()}; });
}

const Exporter* ExporterTable::find(const OpDef& def) const {
  const auto found = exporters_.find(&def);
  return found == exporters_.end() ? nullptr : &found->second;
}

}  // namespace graphmill::to_onnx
