#include "frontends/tensorflow/graph.h"

#include "support/text.h"

namespace graphmill::from_tensorflow {
namespace {

/// The results of the ops that have several names for them, by how the op's name starts. The first match counts.
constexpr std::pair<std::string_view, std::string_view> named_outputs[] = {
    {"BlockLSTM", "i cs f o ci co h"},
    {"CombinedNonMaxSuppression", "nmsed_boxes nmsed_scores nmsed_classes valid_detections"},
    {"FusedBatchNorm", "y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3"},
    {"LSTMBlockCell", "i cs f o ci co h"},
    {"ListDiff", "out idx"},
    {"MaxPoolWithArgmax", "output argmax"},
    {"Merge", "output value_index"},
    {"NonMaxSuppressionV4", "selected_indices valid_outputs"},
    {"NonMaxSuppressionV5", "selected_indices selected_scores valid_outputs"},
    {"RefMerge", "output value_index"},
    {"RefSwitch", "output_false output_true"},
    {"SoftmaxCrossEntropyWithLogits", "loss backprop"},
    {"SparseSoftmaxCrossEntropyWithLogits", "loss backprop"},
    {"Switch", "output_false output_true"},
    {"TensorArrayConcatV3", "value lengths"},
    {"TensorArrayV3", "handle flow"},
    {"TensorListConcat", "tensor lengths"},
    {"TensorListPopBack", "output_handle tensor"},
    {"TopK", "values indices"},
    {"Unique", "y idx count"},
};

}  // namespace

std::string Vertex::place() const { return printable(op) + " " + quote(name); }

Ints vertices_of(const Edges& edges) {
  return map(edges, [](const Edge& edge) { return edge.vertex; });
}

Graph::Graph(const tf::GraphDef& graph) { add_nodes(graph.node()); }

Graph::Graph(const tf::FunctionDef& function) : argument_count(function.signature().input_arg_size()) {
  for (const auto& argument : function.signature().input_arg()) add({.name = argument.name(), .op = "_Arg"});
  add_nodes(function.node_def());
  HashMap<std::string_view, std::string_view> returned;
  for (const auto& entry : function.ret()) returned[entry.key()] = entry.value();
  for (const auto& result : function.signature().output_arg()) {
    require(returned.contains(result.name()), "nothing gives its result {}", quote(result.name()));
    results.push_back(edge(returned.at(result.name())));
  }
  for (const auto& entry : function.control_ret()) side_effects.push_back(vertex_named(entry.value()));
}

void Graph::add(Vertex vertex) {
  if (!by_name_.emplace(vertex.name, std::ssize(vertices)).second) fail("two nodes are named {}", quote(vertex.name));
  vertices.push_back(std::move(vertex));
}

void Graph::add_nodes(const google::protobuf::RepeatedPtrField<tf::NodeDef>& nodes) {
  vertices.reserve(vertices.size() + nodes.size());
  for (const tf::NodeDef& node : nodes) add({.name = node.name(), .op = node.op(), .node = &node});
  for (Vertex& vertex : vertices) {
    at([&] { return vertex.place(); },
       [&] {
         for (const std::string_view input : vertex.node->input()) {
           if (input.starts_with('^')) {
             vertex.controls.push_back(vertex_named(input.substr(1)));
           } else {
             vertex.inputs.push_back(edge(input));
           }
         }
       });
  }
}

std::optional<int64_t> Graph::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? std::nullopt : std::optional(found->second);
}

int64_t Graph::vertex_named(std::string_view name) const {
  const std::optional<int64_t> found = find(name);
  if (!found) fail("no node is named {}", quote(name));
  return *found;
}

int64_t Graph::position_of(int64_t vertex, std::string_view output) {
  constexpr std::size_t most_names = 64;
  std::vector<std::string_view>& names = output_names_[vertex];
  for (const auto& [op, outputs] : named_outputs) {
    if (names.empty() && vertices[vertex].op.starts_with(op)) names = split_text(outputs, ' ');
  }
  if (!contains(names, output)) names.push_back(output);
  require(names.size() <= most_names, "reads more than {} different results of a node", most_names);
  return std::ranges::find(names, output) - names.begin();
}

Edge Graph::edge(std::string_view name) {
  constexpr int64_t most_outputs = 1 << 16;
  const std::size_t first = name.find(':');
  const std::size_t last = name.rfind(':');
  Edge found{vertex_named(name.substr(0, first))};
  if (first != std::string_view::npos) {
    found.output = parse_integer(name.substr(last + 1)).value_or(-1);
    if (found.output < 0 || found.output >= most_outputs) fail("{} names no result of a node", quote(name));
    if (first != last) found.output += position_of(found.vertex, name.substr(first + 1, last - first - 1));
  }
  int64_t& read = vertices[found.vertex].outputs_read;
  read = std::max(read, found.output + 1);
  return found;
}

Edge Graph::source_of(Edge edge) const {
  constexpr int longest_chain = 64;  // there may be a cycle
  for (int i = 0; i < longest_chain; ++i) {
    const Vertex& vertex = vertices[edge.vertex];
    if (vertex.op != "Identity" || vertex.inputs.empty()) break;
    edge = vertex.inputs[0];
  }
  return edge;
}

std::vector<bool> Graph::reached_from(Ints roots, Controls controls) const {
  std::vector<bool> is_reached(vertices.size());
  while (!roots.empty()) {
    const int64_t id = roots.back();
    roots.pop_back();
    if (is_reached[id]) continue;
    is_reached[id] = true;
    for (const Edge& input : vertices[id].inputs) roots.push_back(input.vertex);
    if (controls == Controls::Follow)
      roots.insert(roots.end(), vertices[id].controls.begin(), vertices[id].controls.end());
  }
  return is_reached;
}

Texts Graph::names() const {
  return map(vertices, [](const Vertex& vertex) { return std::string(vertex.name); });
}

}  // namespace graphmill::from_tensorflow
