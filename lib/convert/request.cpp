#include "convert/request.h"

#include "convert/functions.h"
#include "formats/tensors/data_set.h"
#include "pipeline/pipeline_file.h"
#include "support/text.h"

namespace graphmill {
namespace {

/// Without a closing slash.
Path last_part(const Path& path) { return path.has_filename() ? path.filename() : path.parent_path().filename(); }

Recipe::Option parse_pass_option(const std::string& word) {
  const std::size_t equals = word.find('=');
  const std::size_t dot = word.substr(0, equals).find('.');
  if (equals == std::string::npos || dot == std::string::npos)
    fail_usage("--pass-option {}: expected PASS.KEY=VALUE", printable(word));
  return {
      {word.substr(0, dot), "--pass-option"}, word.substr(dot + 1, equals - dot - 1), word.substr(equals + 1), true};
}

/// In a backend's stage, the name of a pipeline stands for its passes.
Recipe::Passes spelled_out(const Recipe::Passes& stage, const Registry& registry) {
  Recipe::Passes passes;
  for (const PassRef& ref : stage) {
    const Recipe* pipeline = registry.pipelines.find(ref.name);
    passes = joined(passes, pipeline ? pipeline->passes : Recipe::Passes{ref});
  }
  return passes;
}

Pass legalise_pass(const Backend& backend, const Legality& legality) {
  return {
      "legalise", "", backend.legalise_options, [&](Program& program, const Settings& options, const Context& context) {
        return backend.legalise ? backend.legalise(program, legality, options, context) : legalise(program, legality);
      }};
}

}  // namespace

const Backend& backend_for(const Registry& registry, const Request& request, const Log& log) {
  if (!request.to.empty()) return registry.backends.get(request.to, log);
  for (const Backend& backend : registry.backends.items()) {
    if (lower_case(last_part(request.output).extension().string()) == backend.extension) return backend;
  }
  return registry.backends.get("program");
}

Path output_for(const Request& request, const Backend& backend) {
  return request.output.empty() ? last_part(request.source.model).stem() += backend.extension : request.output;
}

Settings flags_for(const Registry& registry, const Request& request, const Backend& backend, const Log& log) {
  std::vector<Setting> declared = registry.all_flags();
  for (Setting& flag : declared) {
    if (const Attribute* fallback = find_attribute(backend.flag_defaults, flag.name)) flag.fallback = *fallback;
  }
  Settings flags(declared);
  const std::vector<Setting> heeded = joined(joined(registry.flags, registry.frontend_flags()), backend.flags);
  for (const auto& [name, value] : updated(request.source.flags, request.flags)) {
    flags.set(name, value);
    if (std::ranges::count(heeded, name, &Setting::name) == 0)
      log.warn("--{} does not apply to {}", name, backend.name);
  }
  if (!request.source.states.empty()) flags.set("state", request.source.states);
  if (flags.is_given("chunk-size")) at("--chunk-size", [&] { parse_bytes(flags.text("chunk-size")); });
  return flags;
}

Legality legality_for(const Backend& backend, const Context& context) {
  Legality legality = backend.legality ? backend.legality(context) : Legality();
  legality.target = backend.name;
  legality.keeps_opaque_ops = context.flags.flag("keep-custom-ops");
  return legality;
}

Recipe recipe_for(const Registry& registry, const Request& request, const Context& context) {
  Recipe recipe = find_recipe(request.pipeline, registry.pipelines, context.log);
  for (const auto& extend : registry.flag_recipes) extend(context.flags, recipe);
  for (const std::string& name : request.skip_passes) recipe.skips.emplace_back(name, "--skip-pass");
  for (const std::string& word : request.pass_options) recipe.options.push_back(parse_pass_option(word));
  return recipe;
}

Plan plan_for(const Registry& registry, const Recipe& recipe, const Frontend* frontend, const Backend& backend,
              const Legality& legality, const Log& log) {
  const Defaults defaults{frontend ? frontend->passes : Recipe::Passes(),
                          registry.pipelines.get("default").passes,
                          spelled_out(backend.passes, registry),
                          backend.skips,
                          legalise_pass(backend, legality),
                          backend.before_legalise,
                          backend.after_legalise};
  return resolve(recipe, defaults, registry.passes, log);
}

std::vector<Path> sources_for(const Request& request, const Settings& flags, const Recipe& recipe, const Plan& plan) {
  Texts named = flags.input_paths();
  for (const PassPipeline& pipeline : joined({plan.rules}, std::vector(plan.stages.begin(), plan.stages.end()))) {
    for (const PassPipeline::Step& step : pipeline.steps) named = joined(named, step.options.input_paths());
  }
  std::vector<Path> sources = recipe.files;
  if (!recipe.calibration.empty() && !flags.is_given("calibrate")) sources.push_back(recipe.calibration);
  if (!request.source.model.empty()) sources.insert(sources.begin(), request.source.model);
  for (const FunctionRequest& function : map(request.source.functions, FunctionRequest::parse)) {
    if (!function.file.empty()) sources.push_back(function.file);
  }
  for (const std::string& path : named) sources = joined(std::move(sources), sample_files(path));
  return sources;
}

}  // namespace graphmill
