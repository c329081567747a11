#include "frontends/onnx/order.h"

#include "import/topological_order.h"
#include "support/error.h"
#include "support/hash_map.h"
#include "support/text.h"

namespace graphmill::from_onnx {
namespace {

Names captured_names(const onnx::GraphProto& graph) {
  HashSet<std::string_view> own;
  Names names;
  for (const auto& input : graph.input()) own.insert(input.name());
  for (const auto& tensor : graph.initializer()) own.insert(tensor.name());
  for (const auto& tensor : graph.sparse_initializer()) own.insert(tensor.values().name());
  for (const auto& output : graph.output()) names.emplace_back(output.name());
  for (const auto& node : graph.node()) {
    own.insert(node.output().begin(), node.output().end());
    std::ranges::copy(names_read(node), std::back_inserter(names));
  }
  std::erase_if(names, [&](std::string_view name) { return own.contains(name); });
  return names;
}

}  // namespace

Names names_read(const onnx::NodeProto& node) {
  Names names(node.input().begin(), node.input().end());
  for (const auto& attribute : node.attribute()) {
    if (attribute.has_g()) std::ranges::copy(captured_names(attribute.g()), std::back_inserter(names));
  }
  return names;
}

const std::string& name_of(const onnx::NodeProto& node) {
  return node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
}

std::vector<const onnx::NodeProto*> execution_order(const Nodes& nodes) {
  HashMap<std::string_view, int> producers(nodes.size());
  for (int i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : nodes[i].output()) producers.emplace(name, i);
  }
  producers.erase("");

  const auto node = [&](int64_t position) { return &nodes[static_cast<int>(position)]; };
  const auto producers_of = [&](int64_t reader) {
    Ints found;
    for (const std::string_view name : names_read(*node(reader))) {
      if (const auto producer = producers.find(name); producer != producers.end()) found.push_back(producer->second);
    }
    return found;
  };
  const auto refuse_cycle = [&](int64_t reader, int64_t producer) {
    fail("the graph has a cycle: the node {} reads an output of {}, which depends on it", quote(name_of(*node(reader))),
         quote(name_of(*node(producer))));
  };
  return map(topological_order(nodes.size(), producers_of, refuse_cycle), node);
}

}  // namespace graphmill::from_onnx
