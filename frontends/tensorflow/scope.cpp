#include "frontends/tensorflow/scope.h"

#include <ranges>

#include "frontends/tensorflow/control_flow.h"
#include "frontends/tensorflow/structure.h"
#include "ops/algebra.h"
#include "support/text.h"

namespace graphmill::from_tensorflow {
namespace {

/// Functions that call others many times could otherwise fill the memory from a small file.
constexpr int64_t most_nodes = 2'000'000;

bool is_variable(std::string_view op) { return op == "VarHandleOp" || op == "VariableV2" || op == "Variable"; }

bool writes_variable(std::string_view op) {
  if (op.starts_with("ScatterNd")) return op != "ScatterNd" && op != "ScatterNdNonAliasingAdd";
  return std::ranges::any_of(
      std::array{"Assign", "Apply", "SparseApply", "Scatter", "StridedSliceAssign", "CountUpTo"},
      [&](std::string_view verb) { return op.substr(op.starts_with("Resource") ? 8 : 0).starts_with(verb); });
}

/// The nodes of a function are named after its caller, less the part that only says that it is a call.
std::string prefix_for(const std::string& caller) {
  const std::size_t last_part = caller.rfind('/') + 1;
  return caller.find("PartitionedCall", last_part) == std::string::npos ? caller + "/" : caller.substr(0, last_part);
}

}  // namespace

Import::Import(Program& program, const tf::GraphDef& graph, std::shared_ptr<const InputFile> file)
    : builder(program), file(std::move(file)) {
  for (const tf::FunctionDef& function : graph.library().function()) library[function.signature().name()] = &function;
}

const Graph* Import::function(std::string_view name) {
  const auto found = library.find(name);
  if (found == library.end()) return nullptr;
  std::unique_ptr<Graph>& graph = functions[found->second];
  if (graph) return graph.get();
  at("the function " + quote(name), [&] {
    Graph body(*found->second);
    structure_control_flow(body, joined(vertices_of(body.results), body.side_effects));
    graph = std::make_unique<Graph>(std::move(body));
  });
  return graph.get();
}

Scope Scope::nested(const Graph& graph) const {
  if (depth_ >= Builder::deepest_nesting) {
    throw Refusal{
        Error(fmt::format("branches, loops and calls are nested more than {} deep, or a function calls itself",
                          Builder::deepest_nesting))};
  }
  Scope scope(*import_, graph);
  scope.depth_ = depth_ + 1;
  return scope;
}

Scope Scope::inner() const {
  Scope scope = nested(*graph_);
  scope.outer_ = this;
  scope.prefix_ = prefix_;
  return scope;
}

const Graph& Scope::callee(const Attribute& function) const {
  const std::string name = function.as_kind_of("").get<std::string>();
  const Graph* found = import_->function(name);
  require(found != nullptr, "the model lacks the function {}", quote(name));
  return *found;
}

Items Scope::call(const Attribute& function, const Items& arguments) {
  const Graph& body = callee(function);
  require(std::ssize(arguments) == body.argument_count, "its function takes {}, not {}",
          counted(body.argument_count, "argument"), arguments.size());
  Scope scope = nested(body);
  scope.prefix_ = prefix_for(origin_->name);
  for (int64_t i = 0; i < body.argument_count; ++i) scope.define(i, arguments[i]);
  scope.run(body.side_effects);
  const Items results = scope.evaluate(body.results);
  import_->builder.set_origin(origin_);
  return results;
}

std::vector<bool> Scope::invariants(const Attribute& function) {
  const Graph& body = callee(function);
  return map(iota(0, std::min<int64_t>(body.argument_count, std::ssize(body.results))),
             [&](int64_t i) { return body.source_of(body.results[i]).vertex == i; });
}

const Items* Scope::find(int64_t vertex) const {
  const auto found = values_.find(vertex);
  return found != values_.end() ? &found->second : outer_ ? outer_->find(vertex) : nullptr;
}

Item Scope::value(const Edge& edge) const {
  const Items& results = *find(edge.vertex);
  if (edge.output < std::ssize(results)) return results[edge.output];
  if (results.size() == 1 && results[0].get_if<Error>()) return results[0];
  return Error(fmt::format("{}: its result {} is not supported", graph_->vertices[edge.vertex].place(), edge.output));
}

Items Scope::values(const Edges& edges) const {
  return map(edges, [&](const Edge& edge) { return value(edge); });
}

Items Scope::evaluate(const Edges& edges) {
  run(vertices_of(edges));
  return values(edges);
}

void Scope::run(const Ints& vertices) {
  Ints waiting(vertices.rbegin(), vertices.rend());
  while (!waiting.empty()) {
    const int64_t id = waiting.back();
    const std::size_t height = waiting.size();
    if (!find(id)) {
      const Vertex& vertex = graph_->vertices[id];
      for (const Ints needed = prerequisites(vertex); const int64_t other : needed | std::views::reverse) {
        if (!find(other)) waiting.push_back(other);
      }
      if (waiting.size() > height) continue;
      Items results = build_or_defer_failure(vertex);
      values_[id] = std::move(results);
    }
    waiting.pop_back();
  }
}

/// A conditional needs its selector first, since a branch that is never taken may hold what only training can run.
Ints Scope::prerequisites(const Vertex& vertex) const {
  Ints inputs = joined(vertices_of(vertex.inputs), vertex.controls);
  const auto* conditional = std::get_if<Conditional>(&vertex.structure);
  if (!conditional || !find(inputs[0])) return inputs;
  const Item selector = value(vertex.inputs[0]);
  if (!selector.get_if<Expr>()) return {};
  const auto known = known_branch(selector.tensor(), std::ssize(conditional->branches));
  return known ? vertices_of(conditional->branches[*known]) : captures(vertex);
}

/// What the branches read from outside.
Ints Scope::captures(const Vertex& conditional) const {
  Ints found;
  HashSet<int64_t> seen;
  for (std::vector<const Vertex*> open{&conditional}; !open.empty();) {
    const Vertex& vertex = *open.back();
    open.pop_back();
    Ints sources = joined(vertices_of(vertex.inputs), vertex.controls);
    if (const auto* nested = std::get_if<Conditional>(&vertex.structure)) {
      for (const Edges& results : nested->branches) sources = joined(std::move(sources), vertices_of(results));
    }
    for (const int64_t source : sources) {
      if (!seen.insert(source).second) continue;
      if (graph_->vertices[source].depth > conditional.depth) {
        open.push_back(&graph_->vertices[source]);
      } else {
        found.push_back(source);
      }
    }
  }
  return found;
}

Items Scope::build_or_defer_failure(const Vertex& vertex) {
  if (++import_->node_count > most_nodes)
    throw Refusal{Error(fmt::format("the model has more than {} nodes", most_nodes))};
  origin_ = std::make_shared<const Origin>(Origin{prefix_ + std::string(vertex.name), std::string(vertex.op)});
  import_->builder.set_origin(origin_);
  const auto place = [&] { return printable(origin_->type) + " " + quote(origin_->name); };
  if (writes_variable(vertex.op)) {
    throw Refusal{Error(place() + ": it changes a variable, so the model has a state or is set up for training",
                        "export it for inference, with any state as an input and an output")};
  }
  try {
    const Items results = build(vertex);
    name_results(results, origin_->name);
    return results;
  } catch (Error& error) {
    const auto is_the_cause = [&](const Item& operand) {
      return operand.get_if<Error>() && std::string_view(operand.get_if<Error>()->what()) == error.what();
    };
    if (std::ranges::none_of(values(vertex.inputs), is_the_cause)) error.add_place(place());
    return Items(1, error);
  }
}

Items Scope::build(const Vertex& vertex) {
  if (const auto* conditional = std::get_if<Conditional>(&vertex.structure))
    return build_conditional(vertex, *conditional);
  if (const auto* frame = std::get_if<Frame>(&vertex.structure)) return build_loop(vertex, *frame);
  if (vertex.op == "Const" || is_variable(vertex.op)) return build_constant(vertex);
  require(vertex.op != "_LoopVariable", "it lies in a loop, and cannot be read from outside");
  require(vertex.op != "Placeholder", "nothing feeds it");
  if (import_->library.contains(vertex.op)) return call(vertex.op, values(vertex.inputs));
  const Node node{&import_->builder, this, std::string(vertex.op), values(vertex.inputs), attributes_of(*vertex.node)};
  return import_->importers.build(node, [&] { return Types(std::max<int64_t>(vertex.outputs_read, 1)); });
}

/// No variable changes, so its handle can be its value.
Items Scope::build_constant(const Vertex& vertex) {
  const tf::TensorProto& tensor = attribute_of(*vertex.node, "value").tensor();
  const Expr value = import_->builder.constant(is_variable(vertex.op) ? import_->variable(vertex.name)
                                                                      : constant_from(tensor, import_->file));
  value->weight_name = origin_->name;
  if (is_complex(tensor.dtype())) return Complex{gathered(value, 0, -1), gathered(value, 1, -1)};
  return value;
}

Items Scope::build_conditional(const Vertex& vertex, const Conditional& conditional) {
  return branched(value(vertex.inputs[0]).tensor(), std::ssize(conditional.branches),
                  [&](int64_t which) { return inner().evaluate(conditional.branches[which]); });
}

Items Scope::build_loop(const Vertex& vertex, const Frame& frame) {
  require(frame.condition.has_value(), "the loop has no condition");
  const auto inside = [&](const Items& variables, const Edges& results) {
    Scope scope = inner();
    for (std::size_t i = 0; i < variables.size(); ++i) scope.define(frame.variables[i], variables[i]);
    return scope.evaluate(results);
  };
  // A graph that was lowered from While carries its weights as variables: Merge, Switch, NextIteration.
  const auto is_invariant = [&](int64_t i) {
    Edge edge = frame.next[i];
    for (const std::string_view op : {"NextIteration", "Switch"}) {
      const Vertex& step = graph_->vertices[edge.vertex];
      if (step.op != op || step.inputs.size() != 1) return false;
      edge = graph_->source_of(step.inputs[0]);
    }
    return edge.vertex == frame.variables[i];
  };
  return looped(import_->builder,
                {.start = values(sublist(vertex.inputs, 0, std::ssize(frame.variables))),
                 .is_invariant = map(iota(0, std::ssize(frame.variables)), is_invariant),
                 .condition = [&](const Items& variables) { return inside(variables, {*frame.condition})[0].tensor(); },
                 .body = [&](const Items& variables) { return inside(variables, frame.next); }});
}

void Scope::name_results(const Items& results, const std::string& name) {
  for (std::size_t i = 0; i < results.size(); ++i) {
    const Expr* result = results[i].get_if<Expr>();
    if (!result || !*result || !(*result)->name.empty()) continue;
    const auto [own, is_new] = import_->value_names.insert(i == 0 ? name : fmt::format("{}:{}", name, i));
    if (is_new) (*result)->name = *own;
  }
}

}  // namespace graphmill::from_tensorflow
