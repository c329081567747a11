#pragma once

#include "frontends/pytorch/exported/records.h"
#include "frontends/pytorch/table.h"

namespace graphmill::from_pytorch {

/// One graph of an exported program, while it is imported. The graph of a branch or a loop reads no outer value.
class Graph {
 public:
  Graph(Import& import, AtenTable& table, const FlexibleSizes& sizes, const JsonNode& graph);

  /// What is recorded of the tensor with this name.
  const JsonNode& record(const std::string& name) const;
  /// Imports the nodes, and gives the outputs.
  IValues run(const IValues& inputs);

 private:
  IValue value(const JsonNode& argument) const;
  IValue named(const JsonNode& name) const;
  /// Gives the names in `output` to the parts of `result`, which must have the recorded types.
  void define(const JsonNode& output, const IValue& result, bool is_checked);
  void import_node(const JsonNode& node);
  std::optional<IValues> call(const std::string& target, const JsonNode& node);
  std::optional<IValues> call_higher_order(std::string_view op, const std::vector<JsonNode>& arguments);
  IValues call_graph(const JsonNode& argument, const IValues& inputs) const;
  IValues scan(const JsonNode& body, const IValues& states, const IValues& sequences, const IValues& others) const;
  IValues opaque(const std::string& target, const JsonNode& node);

  Import* import_;
  AtenTable* table_;
  const FlexibleSizes* sizes_;
  JsonNode graph_;
  HashMap<std::string, JsonNode> records_;
  HashMap<std::string, IValue> values_;
  /// The values that follow from one which PyTorch records wrongly, and whether the node at hand reads any.
  HashSet<std::string> misrecorded_;
  mutable bool reads_misrecorded_ = false;
};

}  // namespace graphmill::from_pytorch
