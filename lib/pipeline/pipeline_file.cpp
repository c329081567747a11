#include "pipeline/pipeline_file.h"

#include <map>

#include "formats/json/attributes.h"
#include "formats/json/node.h"
#include "pipeline/rules.h"

namespace graphmill {
namespace {

constexpr int file_version = 1;

PassRef named_pass(const JsonNode& node) { return {node.string(), node.place()}; }

std::vector<JsonNode> listed(const JsonNode& node, std::string_view key) {
  const std::optional<JsonNode> list = node.find(key);
  return list ? list->one_or_more() : std::vector<JsonNode>();
}

/// From an object with the keys "pass" and "options".
PassRef pass_with_options(const JsonNode& node) {
  PassRef pass = named_pass(node["pass"]);
  if (!node.find("options")) return pass;
  for (const JsonNode& option : node["options"].members())
    pass.options.push_back({option.key(), read_attribute(option), option.place()});
  return pass;
}

PassRef read_step(const JsonNode& node) {
  if (!node.is_object()) return named_pass(node);
  node.check_keys({"pass", "options"});
  return pass_with_options(node);
}

Recipe::Insertion read_insertion(const JsonNode& node, std::optional<Stage> stage) {
  node.check_keys({"pass", "before", "after", "options"});
  const bool is_after = node.find("after").has_value();
  if (is_after == node.find("before").has_value()) node.fail("give either \"before\" or \"after\"");
  return {pass_with_options(node), named_pass(node[is_after ? "after" : "before"]), is_after, stage};
}

/// What the whole file and each of its stages may have.
void read_edits(const JsonNode& node, std::optional<Stage> stage, Recipe& recipe) {
  for (const JsonNode& skip : listed(node, "skip")) recipe.skips.push_back(named_pass(skip));
  for (const JsonNode& insertion : listed(node, "insert"))
    recipe.insertions.push_back(read_insertion(insertion, stage));
  if (!node.find("options")) return;
  for (const JsonNode& pass : node["options"].members()) {
    for (const JsonNode& option : pass.members()) {
      recipe.options.push_back({{pass.key(), option.place()}, option.key(), read_attribute(option)});
    }
  }
}

class Reader {
 public:
  Reader(const Catalogue<Recipe>& named, const Log& log) : named_(&named), log_(&log) {}

  Recipe find(const std::string& name, const Path& folder) {
    if (const Recipe* recipe = named_->find(name, *log_)) return *recipe;
    const Path file = folder / name;
    const bool is_path = name.find_first_of("./") != std::string::npos || exists(file);
    return is_path ? read(file) : named_->get(name);
  }

 private:
  Recipe read(const Path& file) {
    if (contains(open_files_, weakly_canonical(file))) fail_usage("{} extends itself", file.string());
    open_files_.push_back(weakly_canonical(file));
    const JsonNode root = JsonNode::read(file, ExitStatus::BadUsage);
    if (const auto version = root.find("version"); version && version->integer() != file_version) {
      version->fail("this version of pipeline files needs a newer graphmill");
    }
    root.check_keys({"version", "description", "extends", "passes", "skip", "insert", "options", "frontend", "backend",
                     "rules", "calibration"});

    Recipe recipe = start(root, file.parent_path()).value_or(named_->get("default"));
    read_edits(root, std::nullopt, recipe);
    read_stage(root.find("frontend"), Stage::Frontend, file, recipe);
    read_stage(root.find("backend"), Stage::Backend, file, recipe);
    for (const JsonNode& rule : listed(root, "rules")) recipe.rules.push_back(read_rule(rule, recipe.rules.size() + 1));
    if (const auto saved = root.find("calibration")) recipe.calibration = file.parent_path() / saved->string();
    recipe.files.push_back(file);
    open_files_.pop_back();
    return recipe;
  }

  /// What `extends` or `passes` says.
  std::optional<Recipe> start(const JsonNode& node, const Path& folder) {
    const std::optional<JsonNode> base = node.find("extends");
    if (base && node.find("passes")) node.fail("give either \"extends\" or \"passes\"");
    if (base) return base->blame([&] { return find(base->string(), folder); });
    if (node.find("passes")) return Recipe{.passes = map(listed(node, "passes"), read_step)};
    return std::nullopt;
  }

  void read_stage(const std::optional<JsonNode>& node, Stage stage, const Path& file, Recipe& recipe) {
    if (!node) return;
    std::optional<Recipe::Passes>& passes = stage == Stage::Frontend ? recipe.frontend : recipe.backend;
    if (node->is_array()) {
      passes = map(node->items(), read_step);
      return;
    }
    node->check_keys({"extends", "passes", "skip", "insert", "options"});
    if (const std::optional<Recipe> base = start(*node, file.parent_path())) {
      passes = base->passes;
      for (PassRef& pass : *passes) pass.place = pass.place.empty() ? node->place() : pass.place;
      recipe.insertions = joined(recipe.insertions, base->insertions);
      recipe.options = joined(recipe.options, base->options);
      recipe.skips = joined(recipe.skips, base->skips);
      recipe.files = joined(recipe.files, base->files);
      recipe.rules = joined(recipe.rules, base->rules);
    }
    read_edits(*node, stage, recipe);
  }

  const Catalogue<Recipe>* named_;
  const Log* log_;
  std::vector<Path> open_files_;
};

using Steps = std::vector<PassPipeline::Step>;

/// A group is written as the one pass that it is named after.
Steps without_group_members(Steps steps) {
  std::erase_if(steps, [](const auto& step) { return !step.group.empty() && step.group != step.pass.name; });
  return steps;
}

/// The options of each pass whose steps all have the same.
std::map<std::string, Attributes> common_options(const Steps& steps) {
  std::map<std::string, Attributes> options;
  for (const PassPipeline::Step& step : steps) {
    const auto agrees = [&](const PassPipeline::Step& other) {
      return other.pass.name != step.pass.name || other.options.given() == step.options.given();
    };
    if (!step.options.given().empty() && std::ranges::all_of(steps, agrees))
      options[step.pass.name] = step.options.given();
  }
  return options;
}

}  // namespace

Recipe find_recipe(const std::string& name_or_file, const Catalogue<Recipe>& named, const Log& log) {
  return Reader(named, log).find(name_or_file, {});
}

std::string to_pipeline_file(const Plan& plan, const Recipe& recipe) {
  const Steps edits = sublist(plan.rules.steps, std::ssize(recipe.rules));
  const Steps frontend = without_group_members(joined(edits, plan.stages[0].steps));
  const Steps main = without_group_members(plan.stages[1].steps);
  const Steps backend = without_group_members(plan.stages[2].steps);
  const auto options = common_options(joined(joined(frontend, main), backend));
  const auto step_json = [&](const PassPipeline::Step& step) -> Json {
    if (step.options.given().empty() || options.contains(step.pass.name)) return step.pass.name;
    return Json::object().set("pass", step.pass.name).set("options", to_json(step.options.given()));
  };

  Json file = Json::object().set("version", file_version);
  file.set("frontend", Json::object().set("passes", map(frontend, step_json)));
  file.set("passes", map(main, step_json));
  file.set("backend", Json::object().set("passes", map(backend, step_json)));
  Json all_options = Json::object();
  for (const auto& [pass, given] : options) all_options.set(pass, to_json(given));
  file.set("options", all_options);
  if (!recipe.rules.empty()) file.set("rules", map(recipe.rules, [](const Recipe::Rule& rule) { return rule.source; }));
  if (!recipe.calibration.empty()) file.set("calibration", recipe.calibration.string());
  return file.dump();
}

}  // namespace graphmill
