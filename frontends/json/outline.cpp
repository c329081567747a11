#include "frontends/json/outline.h"

#include <unordered_map>

#include "import/topological_order.h"
#include "support/lists.h"
#include "support/text.h"

namespace graphmill::from_json {
namespace {

using Nodes = std::vector<JsonNode>;
using Step = Outline::Step;

Step read_step(const JsonNode& node) {
  node.check_keys({"op", "name", "source_type", "inputs", "attributes", "outputs", "output_types", "blocks"});
  Step step{node, items_of(node, node.find("outputs") ? "outputs" : "name")};
  for (const JsonNode& block : items_of(node, "blocks")) {
    block.check_keys({"inputs", "ops", "outputs"});
    step.blocks.emplace_back(block);
  }
  return step;
}

/// The names that an op reads, those in its blocks included.
Nodes names_read(const Step& step) {
  Nodes names;
  if (const auto inputs = step.node.find("inputs")) {
    for (const JsonNode& operand : inputs->is_object() ? inputs->members() : inputs->one_or_more()) {
      std::ranges::copy_if(operand.one_or_more(), std::back_inserter(names), &JsonNode::is_string);
    }
  }
  for (const Outline& block : step.blocks) names = joined(std::move(names), block.free);
  return names;
}

std::vector<Step> sorted(std::vector<Step> steps, const std::vector<Ints>& sources) {
  const auto refuse_cycle = [&](int64_t /*reader*/, int64_t step) {
    steps[step].node.fail("{} depends on itself; a graph may have no cycle, so use a loop op",
                          quote(steps[step].results.at(0).string()));
  };
  const Ints order = topological_order(std::ssize(steps), [&](int64_t step) { return sources[step]; }, refuse_cycle);
  return map(order, [&](int64_t step) { return std::move(steps[step]); });
}

}  // namespace

Nodes items_of(const JsonNode& object, std::string_view key) {
  const auto list = object.find(key);
  return list ? list->one_or_more() : Nodes();
}

Outline::Outline(const JsonNode& block) : node(block), steps(map(items_of(block, "ops"), read_step)) {
  constexpr int64_t no_step = -1;
  std::unordered_map<std::string, int64_t> makers;
  const auto define = [&](const JsonNode& name, int64_t step) {
    if (!makers.emplace(name.string(), step).second) name.fail("{} is defined twice", quote(name.string()));
  };
  inputs = map(items_of(block, "inputs"), [](const JsonNode& in) { return in.is_object() ? in["name"] : in; });
  for (const JsonNode& name : inputs) define(name, no_step);
  for (int64_t step = 0; step < std::ssize(steps); ++step) {
    for (const JsonNode& name : steps[step].results) define(name, step);
  }

  std::vector<Ints> sources(steps.size());
  for (std::size_t step = 0; step < steps.size(); ++step) {
    for (const JsonNode& name : names_read(steps[step])) {
      const auto maker = makers.find(name.string());
      if (maker == makers.end()) {
        free.push_back(name);
      } else if (maker->second != no_step) {
        sources[step].push_back(maker->second);
      }
    }
  }
  for (const JsonNode& output : items_of(block, "outputs")) {
    if (output.is_string() && !makers.contains(output.string())) free.push_back(output);
  }
  steps = sorted(std::move(steps), sources);
}

}  // namespace graphmill::from_json
