#include "frontends/tensorflow/interface.h"

#include "frontends/tensorflow/structure.h"
#include "support/text.h"

namespace graphmill::from_tensorflow {
namespace {

using Port = tf::SignatureDef::Port;
using Ports = google::protobuf::RepeatedPtrField<Port>;

std::vector<const Port*> sorted_by_key(const Ports& ports) {
  std::vector<const Port*> sorted = map(ports, [](const Port& port) { return &port; });
  std::ranges::stable_sort(sorted, {}, [](const Port* port) { return std::string_view(port->key()); });
  return sorted;
}

Edge edge_of(Graph& graph, const Port& port) {
  return at("the signature's " + quote(port.key()), [&] {
    require(port.value().has_name(), "it is sparse or ragged; export the model with dense tensors in its place");
    return graph.edge(port.value().name());
  });
}

/// A Switch and the Identity after it may be there only to start a branch.
bool may_be_output(const Graph& graph, int64_t id) {
  const std::string_view op = graph.vertices[graph.source_of({id}).vertex].op;
  return !op.ends_with("Switch") && op != "_SwitchN" && op != "Assert" && op != "SaveV2" && !op.starts_with("Assign");
}

/// The nodes that are computed from an input, and that nothing reads.
std::vector<Interface::Output> unread_nodes(Graph& graph, const std::vector<bool>& is_fed) {
  std::vector<Ints> readers(graph.vertices.size());
  Ints open;
  for (int64_t id = 0; id < std::ssize(readers); ++id) {
    for (const Edge& input : graph.vertices[id].inputs) readers[input.vertex].push_back(id);
    if (is_fed[id]) open.push_back(id);
  }
  std::vector<bool> is_computed(readers.size());
  for (std::size_t i = 0; i < open.size(); ++i) {
    for (const int64_t reader : readers[open[i]]) {
      if (!is_computed[reader]) open.push_back(reader);
      is_computed[reader] = true;
    }
  }
  std::vector<Interface::Output> outputs;
  for (int64_t id = 0; id < std::ssize(readers); ++id) {
    if (is_computed[id] && graph.vertices[id].outputs_read == 0 && may_be_output(graph, id))
      outputs.push_back({std::string(graph.vertices[id].name), {id}});
  }
  if (outputs.empty()) structure_control_flow(graph, iota(0, std::ssize(readers)));  // a cycle would explain it
  require(!outputs.empty(),
          "nothing is computed from a Placeholder; name nodes with --input NODE=SHAPE and --output NODE");
  return outputs;
}

/// A name that is not found here may be that of a node in a function, so all of the signature is then imported.
std::vector<Interface::Output> chosen_outputs(Graph& graph, const tf::SignatureDef* signature, const Texts& wanted) {
  std::vector<Interface::Output> outputs;
  bool needs_all = wanted.empty();
  const auto is_key = [&](const std::string& name) {
    return signature && std::ranges::any_of(signature->outputs(), [&](const Port& port) { return port.key() == name; });
  };
  for (const std::string& name : wanted) {
    if (is_key(name)) continue;
    const bool is_node = graph.find(std::string_view(name).substr(0, name.find(':'))).has_value();
    if (!is_node && !signature) fail_usage("--output: {}", unknown_name("node", name, graph.names()));
    if (is_node) outputs.push_back({name, graph.edge(name)});
    needs_all |= !is_node;
  }
  for (const Port* port : signature ? sorted_by_key(signature->outputs()) : std::vector<const Port*>()) {
    if (needs_all || contains(wanted, port->key()))
      outputs.push_back({std::string(port->key()), edge_of(graph, *port)});
  }
  return outputs;
}

/// Any node can be made an input. Only a Placeholder says what shape it has.
Type type_of(const Vertex& vertex, const tf::GraphDef& message) {
  constexpr int last_without_scalars = 21;  // until then, an empty shape was an unknown one
  tf::DataType dtype = tf::DT_FLOAT;
  for (const char* name : {"T", "dtype", "out_type", "output_type", "DstT"}) {
    if (attribute_of(*vertex.node, name).has_type()) dtype = attribute_of(*vertex.node, name).type();
  }
  const tf::AttrValue& shape = attribute_of(*vertex.node, "shape");
  const bool is_vague = shape.shape().dim().empty() && message.versions().producer() <= last_without_scalars;
  return {dtype_from(dtype), shape.has_shape() && !is_vague ? shape_from(shape.shape()) : std::nullopt};
}

}  // namespace

Interface interface_of(Graph& graph, const tf::GraphDef& message, const tf::SignatureDef* signature,
                       const InputShapes& shapes, const Texts& wanted_outputs) {
  const std::vector<const Port*> ports = signature ? sorted_by_key(signature->inputs()) : std::vector<const Port*>();
  std::vector<bool> is_fed(graph.vertices.size());
  HashSet<std::string_view> keys;
  for (const Port* port : ports) {
    const Edge edge = edge_of(graph, *port);
    require(edge.output == 0 && !is_fed[edge.vertex], "the input {} is not a node of its own", quote(port->key()));
    is_fed[edge.vertex] = true;
    keys.insert(port->key());
  }
  Ints others;
  bool is_cut = false;
  for (int64_t id = 0; Vertex& vertex : graph.vertices) {
    const bool is_named = !keys.contains(vertex.name) && shapes.is_named(std::string(vertex.name));
    if (!is_fed[id] && (vertex.op == "Placeholder" || is_named)) {
      is_cut |= !vertex.op.starts_with("Placeholder");
      is_fed[id] = true;
      others.push_back(id);
    }
    if (is_fed[id++]) {
      vertex.inputs.clear();
      vertex.controls.clear();
    }
  }

  Interface interface;
  interface.outputs = signature || !wanted_outputs.empty() ? chosen_outputs(graph, signature, wanted_outputs)
                                                           : unread_nodes(graph, is_fed);
  const std::vector<bool> is_needed =
      graph.reached_from(map(interface.outputs, [](const Interface::Output& output) { return output.edge.vertex; }),
                         Graph::Controls::Ignore);
  const auto add = [&](std::string_view name, int64_t vertex, const auto& type) {
    interface.inputs.push_back({std::string(name), vertex, at("the input " + quote(name), type)});
  };
  for (const Port* port : ports) {
    const int64_t vertex = edge_of(graph, *port).vertex;
    const tf::TensorInfo& info = port->value();
    if (is_needed[vertex] || !is_cut)
      add(port->key(), vertex, [&] { return Type(dtype_from(info.dtype()), shape_from(info.tensor_shape())); });
  }
  for (const int64_t id : others) {
    if (is_needed[id]) add(graph.vertices[id].name, id, [&] { return type_of(graph.vertices[id], message); });
  }
  return interface;
}

}  // namespace graphmill::from_tensorflow
