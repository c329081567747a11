#pragma once

#include <memory>

#include "frontends/tensorflow/graph.h"
#include "frontends/tensorflow/table.h"

namespace graphmill::from_tensorflow {

/// Ends the import, unlike an Error from a node, which matters only if an output needs that node.
struct Refusal {
  Error error;
};

/// What all the scopes of one model share.
struct Import {
  Import(Program& program, const tf::GraphDef& graph, std::shared_ptr<const InputFile> file);

  /// Null if the library has no such function.
  const Graph* function(std::string_view name);

  Builder builder;
  std::shared_ptr<const InputFile> file;
  ImporterTable importers = builtin_importers();
  std::function<Constant(std::string_view node)> variable;
  HashMap<std::string_view, const tf::FunctionDef*> library;
  HashMap<const tf::FunctionDef*, std::unique_ptr<Graph>> functions;  // those that have been called
  HashSet<std::string> value_names;
  int64_t node_count = 0;
};

/// The values of a graph, of one call of a function, or of a branch or a loop in either. A vertex is imported when it
/// is first asked for.
class Scope final : Callees {
 public:
  Scope(Import& import, const Graph& graph) : import_(&import), graph_(&graph) {}

  void define(int64_t vertex, const Item& value) { values_[vertex] = Items(1, value); }
  Items evaluate(const Edges& edges);

 private:
  Items call(const Attribute& function, const Items& arguments) override;
  std::vector<bool> invariants(const Attribute& function) override;
  const Graph& callee(const Attribute& function) const;

  Scope nested(const Graph& graph) const;
  /// One that sees this scope's values.
  Scope inner() const;
  const Items* find(int64_t vertex) const;
  Item value(const Edge& edge) const;
  Items values(const Edges& edges) const;

  void run(const Ints& vertices);
  Ints prerequisites(const Vertex& vertex) const;
  Ints captures(const Vertex& conditional) const;
  Items build_or_defer_failure(const Vertex& vertex);
  Items build(const Vertex& vertex);
  Items build_constant(const Vertex& vertex);
  Items build_conditional(const Vertex& vertex, const Conditional& conditional);
  Items build_loop(const Vertex& vertex, const Frame& frame);
  void name_results(const Items& results, const std::string& name);

  Import* import_;
  const Graph* graph_;
  const Scope* outer_ = nullptr;
  int depth_ = 0;
  std::string prefix_;                    // of the names of its nodes
  std::shared_ptr<const Origin> origin_;  // of the node that is being built
  HashMap<int64_t, Items> values_;
};

}  // namespace graphmill::from_tensorflow
