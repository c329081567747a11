#include "pipeline/pipeline_file.h"

#include <map>

#include "formats/json/attributes.h"
#include "formats/json/node.h"
#include "pipeline/rules.h"

namespace graphmill {
namespace {

constexpr int file_version = 1;

PassRef mention(const JsonNode& node) { return {node.string(), node.place()}; }

std::vector<JsonNode> listed(const JsonNode& node, std::string_view key) {
  const std::optional<JsonNode> list = node.find(key);
  return list ? list->one_or_more() : std::vector<JsonNode>();
}

Recipe::Insertion read_insertion(const JsonNode& node, std::optional<Stage> stage) {
  node.check_keys({"pass", "before", "after"});
  const bool is_after = node.find("after").has_value();
  if (is_after == node.find("before").has_value()) node.fail("give either \"before\" or \"after\"");
  return {mention(node["pass"]), mention(node[is_after ? "after" : "before"]), is_after, stage};
}

/// What the whole file and each of its stages may have.
void read_edits(const JsonNode& node, std::optional<Stage> stage, Recipe& recipe) {
  for (const JsonNode& skip : listed(node, "skip")) recipe.skips.push_back(mention(skip));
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
    root.check_keys(
        {"version", "description", "extends", "passes", "skip", "insert", "options", "frontend", "backend", "rules"});

    Recipe recipe = start(root, file.parent_path()).value_or(named_->get("default"));
    read_edits(root, std::nullopt, recipe);
    read_stage(root.find("frontend"), Stage::Frontend, file, recipe);
    read_stage(root.find("backend"), Stage::Backend, file, recipe);
    for (const JsonNode& rule : listed(root, "rules")) recipe.rules.push_back(read_rule(rule, recipe.rules.size() + 1));
    open_files_.pop_back();
    return recipe;
  }

  /// What `extends` or `passes` says.
  std::optional<Recipe> start(const JsonNode& node, const Path& folder) {
    const std::optional<JsonNode> base = node.find("extends");
    if (base && node.find("passes")) node.fail("give either \"extends\" or \"passes\"");
    if (base) return base->blame([&] { return find(base->string(), folder); });
    if (node.find("passes")) return Recipe{.passes = map(listed(node, "passes"), mention)};
    return std::nullopt;
  }

  void read_stage(const std::optional<JsonNode>& node, Stage stage, const Path& file, Recipe& recipe) {
    if (!node) return;
    std::optional<Recipe::Passes>& passes = stage == Stage::Frontend ? recipe.frontend : recipe.backend;
    if (node->is_array()) {
      passes = map(node->items(), mention);
      return;
    }
    node->check_keys({"extends", "passes", "skip", "insert", "options"});
    if (const std::optional<Recipe> base = start(*node, file.parent_path())) {
      passes = map(base->passes, [&](const PassRef& pass) {
        return PassRef(pass.name, pass.place.empty() ? node->place() : pass.place);
      });
      recipe.insertions = joined(recipe.insertions, base->insertions);
      recipe.options = joined(recipe.options, base->options);
      recipe.skips = joined(recipe.skips, base->skips);
      recipe.rules = joined(recipe.rules, base->rules);
    }
    read_edits(*node, stage, recipe);
  }

  const Catalogue<Recipe>* named_;
  const Log* log_;
  std::vector<Path> open_files_;
};

}  // namespace

Recipe find_recipe(const std::string& name_or_file, const Catalogue<Recipe>& named, const Log& log) {
  return Reader(named, log).find(name_or_file, {});
}

std::string to_pipeline_file(const Plan& plan, const Recipe& recipe) {
  Json file = Json::object().set("version", file_version);
  std::map<std::string, Attributes> options;
  std::array stages = plan.stages;
  stages[0].steps = joined(sublist(plan.rules.steps, std::ssize(recipe.rules)), stages[0].steps);  // passes that edit
  for (const PassPipeline& stage : stages) {
    const Json names = map(stage.steps, [](const PassPipeline::Step& step) { return step.pass.name; });
    file.set(stage.name == "main" ? "passes" : stage.name,
             stage.name == "main" ? names : Json::object().set("passes", names));
    for (const PassPipeline::Step& step : stage.steps) {
      if (!step.options.given().empty()) options[step.pass.name] = step.options.given();
    }
  }
  Json all_options = Json::object();
  for (const auto& [pass, given] : options) all_options.set(pass, to_json(given));
  file.set("options", all_options);
  if (!recipe.rules.empty()) file.set("rules", map(recipe.rules, [](const Recipe::Rule& rule) { return rule.source; }));
  return file.dump();
}

}  // namespace graphmill
