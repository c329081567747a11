#include "frontends/tensorflow/variables.h"

namespace graphmill::from_tensorflow {
namespace {

/// One of the strings in a constant operand.
std::string string_at(const Graph& graph, const Vertex& reader, std::size_t operand, int64_t position) {
  const Vertex& source = graph.vertices[graph.source_of(reader.inputs[operand]).vertex];
  const auto& strings = attribute_of(*source.node, "value").tensor().string_val();
  return strings.empty() ? "" : std::string(strings[static_cast<int>(std::min<int64_t>(position, strings.size() - 1))]);
}

}  // namespace

Variables::Variables(const tf::MetaGraphDef& model, const Graph& graph, Checkpoint checkpoint)
    : checkpoint_(std::move(checkpoint)) {
  const std::string_view name = model.saver_def().restore_op_name();
  const std::optional<int64_t> restore = graph.find(name.substr(0, name.find(':')));
  if (!restore) return;
  const auto node_name = [&](Edge edge) { return graph.vertices[graph.source_of(edge).vertex].name; };
  bind(graph, graph.reached_from({*restore}, Graph::Controls::Follow), node_name);

  const Vertex& call = graph.vertices[*restore];
  const std::string_view callee = attribute_of(*call.node, "f").func().name();
  for (const tf::FunctionDef& function : model.graph_def().library().function()) {
    if (callee.empty() || function.signature().name() != callee) continue;
    const Graph body(function);
    bind(body, std::vector(body.vertices.size(), true), [&](Edge edge) {
      const int64_t argument = body.source_of(edge).vertex;
      return argument < std::min<int64_t>(body.argument_count, std::ssize(call.inputs))
                 ? node_name(call.inputs[argument])
                 : "";
    });
  }
}

void Variables::bind(const Graph& graph, const std::vector<bool>& runs,
                     const std::function<std::string_view(Edge)>& variable) {
  for (std::size_t id = 0; id < runs.size(); ++id) {
    const Vertex& assign = graph.vertices[id];
    if (!runs[id] || (assign.op != "Assign" && assign.op != "AssignVariableOp") || assign.inputs.size() != 2) continue;
    const Edge value = graph.source_of(assign.inputs[1]);
    const Vertex& restore = graph.vertices[value.vertex];
    if (restore.op != "RestoreV2" || restore.inputs.size() != 3) continue;
    places_[variable(assign.inputs[0])] = {string_at(graph, restore, 1, value.output),
                                           string_at(graph, restore, 2, value.output)};
  }
}

Constant Variables::value_of(std::string_view name) {
  const auto found = places_.find(name);
  require(found != places_.end(), "the model does not restore this variable from its checkpoint, so it has no value");
  return checkpoint_.read(found->second.key, found->second.slice);
}

}  // namespace graphmill::from_tensorflow
