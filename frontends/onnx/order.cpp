#include "frontends/onnx/order.h"

#include "support/error.h"
#include "support/hash_map.h"
#include "support/text.h"

namespace graphmill::from_onnx {
namespace {

using Names = std::vector<std::string_view>;

Names names_read(const onnx::NodeProto& node);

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

Names names_read(const onnx::NodeProto& node) {
  Names names(node.input().begin(), node.input().end());
  for (const auto& attribute : node.attribute()) {
    if (attribute.has_g()) std::ranges::copy(captured_names(attribute.g()), std::back_inserter(names));
  }
  return names;
}

}  // namespace

const std::string& name_of(const onnx::NodeProto& node) {
  return node.name().empty() && node.output_size() > 0 ? node.output(0) : node.name();
}

std::vector<const onnx::NodeProto*> execution_order(const Nodes& nodes) {
  HashMap<std::string_view, int> producers(nodes.size());
  for (int i = 0; i < nodes.size(); ++i) {
    for (const std::string& name : nodes[i].output()) producers.emplace(name, i);
  }
  producers.erase("");

  enum class State : std::uint8_t { Waiting, Open, Placed };
  struct Visit {
    int node;
    Names unchecked;
  };
  std::vector<State> states(nodes.size(), State::Waiting);
  std::vector<Visit> path;
  const auto open = [&](int node) {
    if (states[node] == State::Open) {
      fail("the graph has a cycle: the node {} reads an output of {}, which depends on it",
           quote(name_of(nodes[path.back().node])), quote(name_of(nodes[node])));
    }
    if (states[node] == State::Placed) return;
    states[node] = State::Open;
    path.push_back({node, names_read(nodes[node])});
  };

  std::vector<const onnx::NodeProto*> order;
  for (int first = 0; first < nodes.size(); ++first) {
    for (open(first); !path.empty();) {
      auto& [node, unchecked] = path.back();
      if (unchecked.empty()) {
        states[node] = State::Placed;
        order.push_back(&nodes[node]);
        path.pop_back();
        continue;
      }
      const auto producer = producers.find(unchecked.back());
      unchecked.pop_back();
      if (producer != producers.end()) open(producer->second);
    }
  }
  return order;
}

}  // namespace graphmill::from_onnx
