#include "backends/dot/dot.h"

#include <map>
#include "support/hash_map.h"

namespace graphmill {
namespace {

/// Lines of plain text, as a Graphviz string. A long line loses its start, where exporters repeat themselves.
std::string label(const Texts& lines) {
  constexpr std::size_t longest_line = 48;
  std::string text;
  for (std::string_view line : lines) {
    if (line.empty()) continue;
    if (!text.empty()) text += "\\n";
    if (line.size() > longest_line) text += "...";
    for (const char c : printable(line.substr(line.size() - std::min(line.size(), longest_line)))) {
      text += c == '&' ? "&amp;" : c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
    }
  }
  return '"' + text + '"';
}

std::string_view colour_of(std::string_view family) {
  static const std::map<std::string_view, std::string_view> colours{
      {"window", "#aecbfa"},        {"linear", "#aecbfa"},
      {"recurrent", "#aecbfa"},     {"activation", "#f6b8b0"},
      {"normalisation", "#b7e1b0"}, {"reduction", "#b2e2e2"},
      {"arithmetic", "#fde9a9"},    {"math", "#fde9a9"},
      {"logic", "#fde9a9"},         {"quantisation", "#fbcfa0"},
      {"control", "#d7bdf2"},       {"list", "#d7bdf2"},
      {"debug", "#f8c8e4"},         {"", "#ffffff"},
  };
  return colours.contains(family) ? colours.at(family) : "#e3e5e8";  // the rest only move data
}

std::string describe(const Value& constant) {
  constexpr int64_t most_shown = 6;
  if (constant.constant()->size() > most_shown || constant.rank() > 1) return format_as(constant.type());
  const std::string elements = format_elements(constant.constant()->load());
  return constant.rank() == 0 ? elements.substr(1, elements.size() - 2) : elements;
}

class Picture {
 public:
  explicit Picture(const OpTable& ops) : ops_(&ops) {}

  std::string draw(const Program& program) {
    for (const Value* input : program.inputs()) sources_[input] = add_port(input->name);
    draw(program.body());
    for (const auto& [name, value] : program.outputs()) connect(*value, add_port(name));
    return "digraph model {\n"
           "graph [fontname=Helvetica, fontsize=10, ranksep=0.25, nodesep=0.3]\n"
           "node [fontname=Helvetica, fontsize=10, shape=box, style=\"filled,rounded\", color=\"#80868b\", "
           "height=0.3]\n"
           "edge [fontname=Helvetica, fontsize=8, color=\"#5f6368\", fontcolor=\"#5f6368\", arrowsize=0.6]\n" +
           nodes_ + edges_ + "}\n";
  }

 private:
  int add_node(const Texts& lines, std::string_view style) {
    nodes_ += fmt::format("n{} [label={}, {}]\n", ++count_, label(lines), style);
    return count_;
  }

  int add_port(const std::string& name) { return add_node({name}, "shape=ellipse, style=solid"); }

  void connect(const Value& value, int to) {
    const int from =
        value.constant() ? add_node({describe(value)}, "shape=plaintext, style=solid") : sources_.at(&value);
    edges_ +=
        fmt::format("n{} -> n{} [label={}]\n", from, to, label({" " + format_as(value.type().without_local_dims())}));
  }

  void draw(const Block& block) {
    for (const Op& op : block) {
      Texts lines{op.name(), op.origin().name};
      for (std::size_t i = 0; i < op.operand_count(); ++i) {
        const Value* operand = op.operand(i);
        if (operand && operand->constant())
          lines.push_back(fmt::format("{} {}", op.def().spec_at(i).name, describe(*operand)));
      }
      const int node = add_node(lines, fmt::format("fillcolor=\"{}\"", colour_of(ops_->family_of(op.def()))));
      for (const Value* operand : op.operands()) {
        if (operand && !operand->constant()) connect(*operand, node);
      }
      for (std::size_t i = 0; i < op.blocks().size(); ++i) draw_cluster(op, i, node);
      for (const Value* result : op.results()) sources_[result] = node;
    }
  }

  void draw_cluster(const Op& op, std::size_t position, int owner) {
    const Block& block = op.block(position);
    const bool is_branch = op.name() == "cond";
    const bool is_last = position + 1 == op.blocks().size();
    const char* role = is_branch ? (is_last ? "else" : "then") : (is_last ? "body" : "condition");
    nodes_ += fmt::format("subgraph cluster_{}_{} {{\nlabel=\"{}\"; style=\"rounded,dashed\"; color=\"#9067c6\"\n",
                          owner, position, role);
    for (const Value* input : block.inputs()) sources_[input] = add_port(input->name.empty() ? "input" : input->name);
    draw(block);
    const int exit = add_port("return");
    for (const Value* output : block.outputs()) connect(*output, exit);
    nodes_ += "}\n";
    edges_ += fmt::format("n{} -> n{} [style=dashed]\n", exit, owner);
  }

  const OpTable* ops_;
  std::string nodes_;
  std::string edges_;  // apart, since an edge inside a cluster would pull both its ends in
  int count_ = 0;
  HashMap<const Value*, int> sources_;
};

}  // namespace

std::string draw(const Program& program, const OpTable& ops) { return Picture(ops).draw(program); }

Backend dot_backend() {
  return {
      .name = "dot",
      .description = "A picture of the graph, in Graphviz's language",
      .extension = ".dot",
      .write = [](const Program& program, const Path& output,
                  const Context& context) { write_file(output, draw(program, context.ops)); },
  };
}

}  // namespace graphmill
