#include "backends/dot/dot.h"

#include <map>
#include <set>
#include "backends/dot/repeats.h"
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
    while (line.size() > longest_line) line.remove_prefix(std::max<std::size_t>(utf8_length(line), 1));
    for (const char c : printable(line)) {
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
  explicit Picture(const Context& context) : ops_(&context.ops), folds_(!context.flags.flag("all-layers")) {}

  Drawing draw(const Program& program) {
    for (const Value* input : program.inputs()) sources_[input] = add_port(input->name);
    draw(program.body());
    for (const auto& [name, value] : program.outputs()) connect({value}, add_port(name));
    return {
        "digraph model {\n"
        "graph [fontname=Helvetica, fontsize=10, ranksep=0.25, nodesep=0.3, nslimit=8]\n"
        "node [fontname=Helvetica, fontsize=10, shape=box, style=\"filled,rounded\", color=\"#80868b\", "
        "height=0.3]\n"
        "edge [fontname=Helvetica, fontsize=8, color=\"#5f6368\", fontcolor=\"#5f6368\", arrowsize=0.6]\n" +
            nodes_ + edges_ + "}\n",
        std::ssize(boxes_) + arrows_};
  }

 private:
  struct Box {
    std::string name;
    int row = 0;  // the length of the longest path to it
  };

  Box& box(int node) { return boxes_[node - 1]; }

  int add_node(const Texts& lines, std::string_view style) {
    boxes_.push_back({lines.size() > 1 && !lines[1].empty() ? lines[1] : lines[0]});
    nodes_ += fmt::format("n{} [label={}, {}]\n", boxes_.size(), label(lines), style);
    return static_cast<int>(boxes_.size());
  }

  int add_port(const std::string& name) { return add_node({name}, "shape=ellipse, style=solid"); }

  int add_remark(const std::string& text) { return add_node({text}, "shape=plaintext, style=solid"); }

  /// Graphviz lays out a long arrow as a box in each row that it crosses, so one from afar starts at a remark instead.
  void connect(const Values& values, int to) {
    constexpr int longest_arrow = 24;
    for (const Value* value : values) {
      if (!value->constant()) box(to).row = std::max(box(to).row, box(sources_.at(value)).row + 1);
    }
    for (const Value* value : values) {
      int from = value->constant() ? add_remark(describe(*value)) : sources_.at(value);
      if (!value->constant() && box(to).row - box(from).row > longest_arrow)
        from = add_remark("from " + box(from).name);
      edges_ += fmt::format("n{} -> n{} [label={}]\n", from, to,
                            label({" " + format_as(value->type().without_local_dims())}));
      ++arrows_;
    }
  }

  static Values computed_operands(const Op& op) {
    Values operands = op.operands();
    std::erase_if(operands, [](const Value* operand) { return !operand || operand->constant(); });
    return operands;
  }

  int draw(const Op& op) {
    Texts lines{op.name(), op.origin().name};
    for (std::size_t i = 0; i < op.operand_count(); ++i) {
      const Value* operand = op.operand(i);
      if (operand && operand->constant())
        lines.push_back(fmt::format("{} {}", op.def().spec_at(i).name, describe(*operand)));
    }
    const int node = add_node(lines, fmt::format("fillcolor=\"{}\"", colour_of(ops_->family_of(op.def()))));
    connect(computed_operands(op), node);
    for (std::size_t i = 0; i < op.blocks().size(); ++i) draw_cluster(op, i, node);
    for (const Value* result : op.results()) sources_[result] = node;
    return node;
  }

  /// The boxes of the first layer stand for all. What only a later layer reads from outside gets an arrow too.
  void draw_layers(std::span<const Op* const> ops, std::size_t period) {
    const auto last_outside = static_cast<int>(boxes_.size());
    nodes_ += fmt::format(
        "subgraph cluster_{} {{\nlabel=\"the first of {} equal layers\"; labeljust=l; style=\"rounded,bold\"; "
        "color=\"#80868b\"\n",
        last_outside, ops.size() / period);
    const std::vector<int> nodes = map(ops.first(period), [&](const Op* op) { return draw(*op); });
    nodes_ += "}\n";
    std::set<std::pair<int, int>> arrows;
    for (std::size_t i = 0; i < ops.size(); ++i) {
      const int node = nodes[i % period];
      for (Value* operand : computed_operands(*ops[i])) {
        const int from = sources_.at(operand);
        if (from <= last_outside && arrows.emplace(from, node).second && i >= period) connect({operand}, node);
      }
      for (const Value* result : ops[i]->results()) sources_[result] = node;
    }
  }

  void draw(const Block& block) {
    std::vector<const Op*> ops;
    for (const Op& op : block) ops.push_back(&op);
    std::size_t next = 0;
    for (const auto& [first, period, count] : folds_ ? find_repeats(ops) : std::vector<Repeat>()) {
      while (next < first) draw(*ops[next++]);
      draw_layers(std::span(ops).subspan(first, period * count), period);
      next += period * count;
    }
    while (next < ops.size()) draw(*ops[next++]);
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
    connect(block.outputs(), exit);
    nodes_ += "}\n";
    edges_ += fmt::format("n{} -> n{} [style=dashed]\n", exit, owner);
  }

  const OpTable* ops_;
  bool folds_;
  std::string nodes_;
  std::string edges_;  // apart, since an edge inside a cluster would pull both its ends in
  std::vector<Box> boxes_;
  int64_t arrows_ = 0;
  HashMap<const Value*, int> sources_;
};

}  // namespace

Drawing draw(const Program& program, const Context& context) { return Picture(context).draw(program); }

std::vector<Setting> picture_flags() {
  return {{"all-layers", false, "Draw every one of a run of equal layers, and not just the first"}};
}

Backend dot_backend() {
  return {
      .name = "dot",
      .description = "A picture of the graph, in Graphviz's language",
      .extension = ".dot",
      .flags = picture_flags(),
      .write = [](const Program& program, const Path& output,
                  const Context& context) { write_file(output, draw(program, context).text); },
  };
}

}  // namespace graphmill
