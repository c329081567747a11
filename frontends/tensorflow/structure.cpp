#include "frontends/tensorflow/structure.h"

#include <map>

#include "import/topological_order.h"
#include "ir/builder.h"
#include "support/text.h"

namespace graphmill::from_tensorflow {
namespace {

/// The reference variables of TensorFlow 1 have nodes of their own: RefSwitch.
bool is(const Vertex& vertex, std::string_view op) {
  return vertex.op == op || (vertex.op.starts_with("Ref") && vertex.op.substr(3) == op);
}

bool is_switch(const Vertex& vertex) { return is(vertex, "Switch") || vertex.op == "_SwitchN"; }

void expect(bool is_sound, const Vertex& vertex) {
  if (!is_sound) {
    fail("{}: it is not part of a loop or a conditional as TensorFlow builds them; export the model again",
         vertex.place());
  }
}

void pass_on(Vertex& vertex, Edge input) {
  vertex.op = "Identity";
  vertex.inputs = {input};
}

/// Each variable of a loop runs Enter, Merge and Switch, and then either Exit, or the body and NextIteration.
class Loops {
 public:
  Loops(Graph& graph, const Ints& live) : graph_(&graph) {
    using Step = void (Loops::*)(int64_t);
    for (const Step step : {&Loops::take_merge, &Loops::take_enter, &Loops::take_switch, &Loops::take_exit}) {
      for (const int64_t id : live) (this->*step)(id);
    }
  }

 private:
  Vertex& at(int64_t id) const { return graph_->vertices[id]; }
  Frame& frame(int64_t loop) const { return std::get<Frame>(at(loop).structure); }

  int64_t loop_of(int64_t enter) {
    const std::string_view name = attribute_of(*at(enter).node, "frame_name").s();
    const auto [found, is_new] = by_name_.try_emplace(name, std::ssize(graph_->vertices));
    if (is_new) graph_->vertices.push_back({.name = name, .op = "While", .structure = Frame()});
    return found->second;
  }

  void take_merge(int64_t id) {
    if (!is(at(id), "Merge") || at(id).inputs.size() != 2) return;
    Edges inputs = at(id).inputs;
    if (is(at(inputs[0].vertex), "NextIteration")) std::swap(inputs[0], inputs[1]);
    if (!is(at(inputs[1].vertex), "NextIteration")) return;
    expect(is(at(inputs[0].vertex), "Enter"), at(id));
    const int64_t loop = loop_of(inputs[0].vertex);
    variables_[id] = {loop, std::ssize(frame(loop).variables)};
    frame(loop).variables.push_back(id);
    frame(loop).next.push_back(inputs[1]);
    at(loop).inputs.push_back(inputs[0]);
    at(id).op = "_LoopVariable";
    at(id).inputs = {inputs[0]};
  }

  void take_enter(int64_t id) {
    if (!is(at(id), "Enter")) return;
    const int64_t loop = loop_of(id);
    at(loop).inputs.push_back({id});
  }

  void take_switch(int64_t id) {
    Vertex& vertex = at(id);
    if (!is(vertex, "Switch") || vertex.inputs.size() != 2 || at(vertex.inputs[1].vertex).op != "LoopCond") return;
    const auto variable = variables_.find(vertex.inputs[0].vertex);
    expect(variable != variables_.end(), vertex);
    std::optional<Edge>& condition = frame(variable->second.vertex).condition;
    expect(!condition || condition == vertex.inputs[1], vertex);
    condition = vertex.inputs[1];
    exits_[id] = variable->second;
    vertex.inputs.pop_back();
  }

  void take_exit(int64_t id) {
    Vertex& vertex = at(id);
    if (!is(vertex, "Exit")) return;
    expect(vertex.inputs.size() == 1, vertex);
    const Edge source = graph_->source_of(vertex.inputs[0]);
    expect(source.output == 0 && exits_.contains(source.vertex), vertex);
    pass_on(vertex, exits_.at(source.vertex));
    vertex.controls.clear();
  }

  Graph* graph_;
  HashMap<std::string_view, int64_t> by_name_;
  // The result of a loop's vertex that belongs to a Merge, and to a Switch.
  HashMap<int64_t, Edge> variables_;
  HashMap<int64_t, Edge> exits_;
};

/// A node runs only if all its inputs do, so it lies in the deepest branch that any of them lies in. A Switch enters a
/// branch, and a Merge leaves it.
class Conditionals {
 public:
  Conditionals(Graph& graph, const Ints& order) : graph_(&graph), facts_(graph.vertices.size()) {
    for (const int64_t id : order) {
      if (is(at(id), "Merge") && at(id).inputs.size() > 1) {
        take_merge(id);
      } else {
        take_other(id);
      }
    }
    for (const int64_t id : order) {
      if (is_switch(at(id)) && at(id).inputs.size() == 2) at(id).inputs.pop_back();
    }
  }

 private:
  struct Branch {
    int64_t outer = 0;
    Edge selector;
    int64_t which = 0;
    int64_t depth = 0;

    friend auto operator<=>(const Branch&, const Branch&) = default;
  };
  struct Facts {
    int64_t branch = 0;
    int64_t merges_before = 0;  // on the longest path to it
  };

  Vertex& at(int64_t id) const { return graph_->vertices[id]; }

  int64_t branch_of(const Edge& edge) {
    const Vertex& vertex = at(edge.vertex);
    const int64_t outer = facts_[edge.vertex].branch;
    if (!is_switch(vertex) || vertex.inputs.size() != 2) return outer;
    require(vertex.depth < Builder::deepest_nesting, "branches are nested more than {} deep", Builder::deepest_nesting);
    const Branch branch{outer, graph_->source_of(vertex.inputs[1]), edge.output, vertex.depth + 1};
    const auto [found, is_new] = branch_ids_.try_emplace(branch, std::ssize(branches_));
    if (is_new) branches_.push_back(branch);
    return found->second;
  }

  void take_other(int64_t id) {
    Facts facts;
    const auto include = [&](int64_t source, int64_t branch) {
      if (branches_[branch].depth > branches_[facts.branch].depth) facts.branch = branch;
      facts.merges_before = std::max(facts.merges_before, facts_[source].merges_before);
    };
    for (const Edge& input : at(id).inputs) include(input.vertex, branch_of(input));
    for (const int64_t control : at(id).controls) include(control, facts_[control].branch);
    facts_[id] = facts;
    at(id).depth = branches_[facts.branch].depth;
  }

  /// Merges of one selector share a vertex if they have as many others before them, since then none needs another.
  void take_merge(int64_t id) {
    const Edges inputs = at(id).inputs;
    const Branch first = branches_[branch_of(inputs[0])];
    Facts facts{first.outer};
    std::map<int64_t, Edge> by_branch;
    for (const Edge& input : inputs) {
      const Branch branch = branches_[branch_of(input)];
      expect(branch.depth > 0 && branch.outer == first.outer && branch.selector == first.selector &&
                 branch.which < std::ssize(inputs) && by_branch.emplace(branch.which, input).second,
             at(id));
      facts.merges_before = std::max(facts.merges_before, facts_[input.vertex].merges_before + 1);
    }
    const auto [found, is_new] = groups_.try_emplace({first.outer, first.selector, facts.merges_before, inputs.size()},
                                                     std::ssize(graph_->vertices));
    if (is_new) {
      graph_->vertices.push_back({.name = at(id).name,
                                  .op = "If",
                                  .inputs = {first.selector},
                                  .depth = first.depth - 1,
                                  .structure = Conditional{std::vector<Edges>(inputs.size())}});
    }
    std::vector<Edges>& branches = std::get<Conditional>(at(found->second).structure).branches;
    pass_on(at(id), {found->second, std::ssize(branches[0])});
    for (const auto& [which, input] : by_branch) branches[which].push_back(input);
    at(id).controls.clear();
    at(id).depth = first.depth - 1;
    facts_[id] = facts;
  }

  Graph* graph_;
  std::vector<Facts> facts_;
  std::vector<Branch> branches_{Branch()};  // the first is the graph itself
  std::map<Branch, int64_t> branch_ids_;
  std::map<std::tuple<int64_t, Edge, int64_t, std::size_t>, int64_t> groups_;
};

}  // namespace

void structure_control_flow(Graph& graph, const Ints& roots) {
  std::vector<bool> is_live = graph.reached_from(roots, Graph::Controls::Follow);
  const auto those_live = [&](Ints ids) {
    std::erase_if(ids, [&](int64_t id) { return !is_live[id]; });
    return ids;
  };
  const Loops loops(graph, those_live(iota(0, std::ssize(is_live))));
  is_live.resize(graph.vertices.size(), true);
  const Ints order = topological_order(
      std::ssize(is_live),
      [&](int64_t id) {
        return is_live[id] ? joined(vertices_of(graph.vertices[id].inputs), graph.vertices[id].controls) : Ints();
      },
      [&](int64_t reader, int64_t producer) {
        fail("{}: it reads {}, which needs it in turn; the graph has a cycle that is not a loop",
             graph.vertices[reader].place(), quote(graph.vertices[producer].name));
      });
  const Conditionals conditionals(graph, those_live(order));
}

}  // namespace graphmill::from_tensorflow
