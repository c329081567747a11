#pragma once

#include <string_view>
#include <variant>
#include <vector>

#include "frontends/tensorflow/messages.h"
#include "support/hash_map.h"

namespace graphmill::from_tensorflow {

/// One result of a vertex.
struct Edge {
  int64_t vertex = 0;
  int64_t output = 0;

  friend auto operator<=>(const Edge&, const Edge&) = default;
};
using Edges = std::vector<Edge>;

/// What the Switch and Merge nodes of one condition become. The vertex's input selects a branch.
struct Conditional {
  std::vector<Edges> branches;  // the results of each
};

/// What the nodes of one frame become. The vertex's inputs are the first values of the variables, then the invariants.
struct Frame {
  Ints variables;  // the vertices that stand for them inside
  Edges next;
  std::optional<Edge> condition;
};

/// A node, an argument of a function, or what `structure_control_flow` adds.
struct Vertex {
  std::string place() const;

  std::string_view name;
  std::string_view op;
  const tf::NodeDef* node = &tf::NodeDef::default_instance();
  Edges inputs;
  Ints controls;             // the vertices that must run before it
  int64_t outputs_read = 0;  // one more than the last that anything reads
  int64_t depth = 0;         // how many conditionals it lies in
  std::variant<std::monostate, Conditional, Frame> structure;
};

/// The nodes of a GraphDef or of a function, with the names of their inputs looked up. The message must outlive it.
class Graph {
 public:
  explicit Graph(const tf::GraphDef& graph);
  /// The arguments are the first vertices.
  explicit Graph(const tf::FunctionDef& function);

  std::optional<int64_t> find(std::string_view name) const;
  /// From `node` or `node:1`, or in a function from `argument` or `node:output:1`. Refuses an unknown name.
  Edge edge(std::string_view name);
  /// Where an edge comes from, through any Identity.
  Edge source_of(Edge edge) const;
  /// Marks what `roots` are computed from, and with `Controls::Follow` all that must run before them.
  enum class Controls : bool { Ignore, Follow };
  std::vector<bool> reached_from(Ints roots, Controls controls) const;
  /// The names of all vertices.
  Texts names() const;

  std::vector<Vertex> vertices;
  // Of a function.
  int64_t argument_count = 0;
  Edges results;
  Ints side_effects;

 private:
  void add(Vertex vertex);
  void add_nodes(const google::protobuf::RepeatedPtrField<tf::NodeDef>& nodes);
  int64_t vertex_named(std::string_view name) const;
  int64_t position_of(int64_t vertex, std::string_view output);

  HashMap<std::string_view, int64_t> by_name_;
  HashMap<int64_t, std::vector<std::string_view>> output_names_;  // in order of first use, for ops that we do not know
};

Ints vertices_of(const Edges& edges);

}  // namespace graphmill::from_tensorflow
