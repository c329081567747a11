#include "pipeline/rules.h"

#include "formats/json/attributes.h"
#include "ir/infer.h"
#include "ir/text/parser.h"
#include "pipeline/rule_match.h"

namespace graphmill {
namespace {

using Scope = std::vector<std::pair<std::string, Expr>>;

/// Where a rule applies.
struct Site {
  Match& match;
  Exprs inputs;
  Scope scope;  // what a subgraph may read
  const OpTable& ops;
};

/// Builds before the matched op, and gives what stands for its results.
using Action = std::function<Exprs(Site&)>;

bool is_of_one_node(const Op& op, const Op* other) {
  return other && other->shared_origin() == op.shared_origin() && !op.origin().type.empty();
}

/// What the source node that ends in `last` reads.
Values node_inputs(const Op& last) {
  const Op* first = &last;
  while (is_of_one_node(last, first->previous())) first = first->previous();
  if (first == &last) return last.operands();
  Values inputs;
  for (const Op* op = first; op != last.next(); op = op->next()) {
    for (Value* value : op->operands()) {
      const bool is_own =
          !value || is_of_one_node(last, value->producer()) || (value->constant() && value->name.empty());
      if (!is_own && !contains(inputs, value)) inputs.push_back(value);
    }
  }
  return inputs;
}

/// `${alpha}` stands for the matched op's attribute.
std::string with_attributes(std::string text, const Op& op) {
  for (std::size_t start = text.find("${"); start != std::string::npos; start = text.find("${", start)) {
    const std::string name = text.substr(start + 2, text.find('}', start) - start - 2);
    const Attribute* attribute = find_attribute(op.attributes(), name);
    require(attribute != nullptr, "it has no attribute {}", quote(name));
    text.replace(start, name.size() + 3, format_as(*attribute));
    start += format_as(*attribute).size();
  }
  return text;
}

/// A value may be spelled as a string, and may be for an operand.
void settle(const OpDef& def, const Attributes& given, Operands& operands, Attributes& attributes) {
  for (const auto& [name, value] : given) {
    if (def.is_opaque() || !def.has_operand(name)) {
      const auto spec = std::ranges::find(def.attributes, name, &AttributeSpec::name);
      attributes = updated(
          attributes, {{name, spec == def.attributes.end() ? value : Setting{name, spec->fallback}.accept(value)}});
      continue;
    }
    operands.resize(std::max(operands.size(), def.position_of(name) + 1));
    operands[def.position_of(name)] = to_operand(value);
  }
}

/// `{"op": ..., "attributes": ...}` or `{"mil": ...}`. `inherited` gives an op's attributes where the rule does not.
Action read_subgraph(const JsonNode& node, Attributes (*inherited)(const Op&)) {
  node.check_keys({"op", "attributes", "mil"});
  if (node.find("op").has_value() == node.find("mil").has_value()) node.fail("give either \"op\" or \"mil\"");
  if (const auto lines = node.find("mil")) {
    const std::string text =
        fmt::format("{}", fmt::join(map(lines->one_or_more(), std::mem_fn(&JsonNode::string)), "\n"));
    return [text](Site& site) {
      return parse_fragment({with_attributes(text, *site.match), "mil", site.ops}, site.match, site.scope);
    };
  }
  const Attributes given = node.find("attributes") ? read_attributes(node["attributes"]) : Attributes();
  return [name = lower_case(node["op"].string()), given, inherited](Site& site) {
    const OpDef& def = site.ops.get(name);
    const bool takes_all = !def.operands.empty() && def.operands.back().count == OperandSpec::Count::Many;
    Operands operands = takes_all ? site.inputs : Exprs(sublist(site.inputs, 0, std::ssize(def.operands)));
    Attributes attributes = inherited(*site.match);
    std::erase_if(attributes, [&](const auto& old) {
      return std::ranges::find(def.attributes, old.name, &AttributeSpec::name) == def.attributes.end();
    });
    settle(def, given, operands, attributes);
    return site.match.build_all(def, operands, attributes);
  };
}

Action read_setting(const JsonNode& node) {
  return [given = read_attributes(node)](Site& site) {
    const Op& op = *site.match;
    Operands operands = op.operands();
    Attributes attributes = op.attributes();
    settle(op.def(), given, operands, attributes);
    if (op.def().is_opaque()) return site.match.opaque(op.name(), operands, attributes, types_of(op.results()));
    return site.match.build_all(op.def(), operands, attributes);
  };
}

/// What a summary or a print is called, unless the rule says.
Attributes label_of(const Op& op) {
  return {{"name", op.label().empty() ? op.name() : op.label()}, {"message", op.label()}};
}

class Rule {
 public:
  Rule(const JsonNode& node, std::string name) : name_(std::move(name)), match_(node["match"]) {
    node.check_keys({"name", "match", "replace", "insert_after", "remove", "set"});
    std::vector<Action> actions;
    if (const auto graph = node.find("replace"))
      actions.push_back(read_subgraph(*graph, [](const Op& op) { return op.attributes(); }));
    if (const auto graph = node.find("insert_after")) actions.push_back(read_subgraph(*graph, label_of));
    if (const auto settings = node.find("set")) actions.push_back(read_setting(*settings));
    if (node.find("remove") && node["remove"].boolean())
      actions.emplace_back([](Site& site) { return sublist(site.inputs, 0, 1); });
    if (actions.size() != 1) node.fail("give one of \"replace\", \"insert_after\", \"remove\" and \"set\"");
    action_ = actions[0];
    inserts_ = node.find("insert_after").has_value();
  }

  bool run(Program& program, const Context& context) const {
    bool has_applied = false;
    at("rule " + quote(name_), [&] {
      sweep(program, [&](Op& op) -> Resume {
        Op* const following = op.next();
        if ((has_applied && match_.takes_first_only()) || (match_.picks_nodes() && is_of_one_node(op, following)))
          return {};
        const bool applies = match_.pattern().match(op, [&](const Match::Bindings& bindings) {
          if (!match_.holds(op)) return false;
          context.log.info("rule {}: applied to {}", quote(name_), op.place());
          apply(program, op, bindings, context.ops);
          return true;
        });
        has_applied |= applies;
        return applies ? Resume(following) : std::nullopt;
      });
      if (has_applied) reinfer(program);
    });
    if (!has_applied) context.log.warn("rule {} matches nothing{}", quote(name_), match_.hint(program));
    return has_applied;
  }

 private:
  Site site_at(Match& match, const Match::Bindings& bindings, const OpTable& ops) const {
    const Op& op = *match;
    require(!inserts_ || op.result_count() > 0, "it has no result to insert after");
    const Values inputs = inserts_ ? Values{&op.result()} : match_.picks_nodes() ? node_inputs(op) : op.operands();
    Site site{match, match.use(inputs), {}, ops};
    const auto offer = [&](std::string_view name, Value* value) {
      if (value) site.scope.emplace_back(fmt::format("%{}", name), match.use(value));
    };
    for (std::size_t i = 0; i < inputs.size(); ++i) offer(fmt::format("in{}", i), inputs[i]);
    for (std::size_t i = 0;
         !inserts_ && inputs == op.operands() && i < std::min(inputs.size(), op.def().operands.size()); ++i) {
      offer(op.def().operands[i].name, inputs[i]);
    }
    if (inserts_) offer("x", inputs[0]);
    for (const auto& [name, value] : bindings)
      offer(name, value && value->producer() == &op && !inserts_ ? nullptr : value);
    return site;
  }

  /// Unlike a pass, a rule may change shapes, so all types are inferred again once it is done.
  void apply(Program& program, Op& op, const Match::Bindings& bindings, const OpTable& ops) const {
    std::vector<std::vector<Use*>> uses(op.result_count());
    for (std::size_t i = 0; i < uses.size(); ++i) {
      for (Use* use = op.result(i).first_use(); use; use = use->next()) uses[i].push_back(use);
    }
    Op* const previous = op.previous();
    Match match(program, op, bindings);
    Site site = site_at(match, bindings, ops);
    const Exprs results = action_(site);

    for (std::size_t i = 0; i < (inserts_ ? std::min(results.size(), uses.size()) : uses.size()); ++i) {
      if (uses[i].empty()) continue;
      Value& old = op.result(i);
      require(i < results.size() && results[i], "its result {} is read, and the rule gives nothing for it", i);
      const bool keeps_type = op.def().is_opaque() || !old.type().is_tensor() || !results[i].type().is_tensor() ||
                              results[i].dtype() == old.dtype();
      require(keeps_type, "the rule gives {} where the model has {}", results[i].type(), old.type());
      if (results[i]->name.empty()) results[i]->name = std::exchange(old.name, "");
      for (Use* use : uses[i]) use->set(results[i].get());
    }
    if (inserts_) {
      Block& block = *op.parent();
      std::unique_ptr<Op> moved = block.remove(op);
      block.insert(std::move(moved), previous ? previous->next() : block.first());
    } else {
      match.replace({});
    }
  }

  std::string name_;
  RuleMatch match_;
  Action action_;
  bool inserts_ = false;
};

}  // namespace

Recipe::Rule read_rule(const JsonNode& node, std::size_t number) {
  const std::string name = node.find("name") ? node["name"].string() : fmt::format("#{}", number);
  const auto run = [rule = Rule(node, name)](Program& program, const Settings&, const Context& context) {
    return rule.run(program, context);
  };
  return {{.name = name, .run = run, .is_edit = true}, to_json(node)};
}

}  // namespace graphmill
