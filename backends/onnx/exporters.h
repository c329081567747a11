#pragma once

#include <functional>
#include <unordered_map>

#include "backends/onnx/node_spec.h"
#include "lower/objection.h"

namespace graphmill::to_onnx {

/// Gives the node that an op is written as, and objects where none will do.
using Exporter = std::function<NodeSpec(const Op&, int64_t opset)>;

class ExporterTable {
 public:
  void add(const OpDef& def, Exporter exporter) { exporters_[&def] = std::move(exporter); }
  /// For an op whose operands and attributes are the node's, under the same names.
  void direct(const OpDef& def, const std::string& type);

  const Exporter* find(const OpDef& def) const;

 private:
  std::unordered_map<const OpDef*, Exporter> exporters_;
};

Inputs inputs_of(const Op& op);
/// An operand as int64.
inline Input as_int64(const Op& op, std::string_view operand) { return Input(op.operand(operand)).as(DType::Int64); }
/// An operand with one element, as a scalar.
inline Input scalar(const Op& op, std::string_view operand) { return Input(op.operand(operand)).shaped({}); }

// One for each file in exporters/.
void add_elementwise_exporters(ExporterTable& table);
void add_structure_exporters(ExporterTable& table);
void add_layer_exporters(ExporterTable& table);
void add_special_exporters(ExporterTable& table);

}  // namespace graphmill::to_onnx
