#include "passes/compress/recipes.h"
#include "support/text.h"

namespace graphmill::passes {
namespace {

Recipe::Passes steps_of(const Recipe& recipe) {
  const Recipe::Passes inserted = map(recipe.insertions, std::mem_fn(&Recipe::Insertion::pass));
  return joined(joined(inserted, recipe.passes), recipe.backend.value_or(Recipe::Passes()));
}

/// After the cast, so that the values that are compressed are those that would have been written. If steps of the pass
/// have options of their own, it comes after them, and takes the weights that they leave.
void append(Recipe& recipe, const std::string& pass, const Attributes& options) {
  const Recipe::Passes inserted = map(recipe.insertions, std::mem_fn(&Recipe::Insertion::pass));
  const Recipe::Passes steps = steps_of(recipe);
  if (std::ranges::any_of(steps, [&](const PassRef& step) { return step.name == pass && !step.options.empty(); })) {
    PassRef last = pass;
    for (const auto& [key, value] : options) last.options.push_back({key, value});
    return recipe.insertions.push_back({last, pass});
  }
  if (std::ranges::count(inserted, pass, &PassRef::name) == 0) recipe.insertions.push_back({pass, "add_fp16_cast"});
  for (const auto& [key, value] : options) recipe.options.push_back({pass, key, value});
}

bool lists(const Recipe& recipe, const std::string& pass) {
  return std::ranges::count(steps_of(recipe), pass, &PassRef::name) > 0;
}

void heed_compression_flags(const Settings& flags, Recipe& recipe) {
  // Each goes right after the cast, so --compress comes before this, which measures what that leaves. A size is
  // fitted last.
  if (flags.flag("quantize-activations")) append(recipe, "linear_quantize_activations", {});
  if (flags.is_given("max-size")) {
    if (flags.is_given("compress")) fail_usage("--max-size chooses the compression itself; leave out --compress");
    at("--max-size", [&] { parse_bytes(flags.text("max-size")); });
    if (!lists(recipe, "fit_to_size"))
      recipe.insertions.push_back(
          {"fit_to_size", flags.flag("quantize-activations") ? "linear_quantize_activations" : "add_fp16_cast"});
    recipe.options.push_back({"fit_to_size", "max_size", flags.text("max-size"), true});
  }
  const std::string& scheme = flags.text("compress");
  if (scheme == "int8") append(recipe, "linear_quantize_weights", {{"dtype", scheme}});
  if (scheme == "int4") {
    const int64_t block = flags.integer("block-size");
    Attributes options{{"dtype", scheme}, {"granularity", block == 0 ? "per_channel" : "per_block"}};
    if (block != 0 && flags.is_given("block-size")) options.push_back({"block_size", block});
    append(recipe, "linear_quantize_weights", options);
  }
  if (scheme.starts_with("palette"))
    append(recipe, "palettize_weights", {{"mode", "kmeans"}, {"nbits", scheme.back() - '0'}});
}

Recipe extended(Recipe recipe, std::string name, std::string description, const std::string& pass,
                const Attributes& options) {
  recipe.name = std::move(name);
  recipe.description = std::move(description);
  append(recipe, pass, options);
  return recipe;
}

}  // namespace

void add_compression_recipes(Registry& registry) {
  Texts schemes{"int8", "int4"};
  for (const int64_t bits : iota(1, 9)) schemes.push_back(fmt::format("palette{}", bits));
  registry.flags.push_back({"compress", "", "Store the weights in fewer bits, at some cost in accuracy", schemes});
  registry.flags.push_back(
      {"block-size", 32,
       "With --compress int4, the input channels that share a scale; 0, the default for neuralnetwork, for all"});
  registry.flags.push_back(
      {"max-size", "",
       "Compress each weight in the way that loses least on the --calibrate data, to fit a size such as 8MB"});
  registry.flags.push_back(
      {"quantize-activations", false, "Round activations to int8, with ranges from the --calibrate data"});
  registry.flag_recipes.emplace_back(heed_compression_flags);

  const Recipe base = registry.pipelines.get("default");
  Recipe palettes = extended(base, "default_palettization", "default, and a lossless palette for weights of few values",
                             "palettize_weights", {{"mode", "unique"}});
  // A factor for each channel would multiply the number of different values.
  std::erase_if(palettes.passes, [](const PassRef& pass) {
    return pass.name.starts_with("fuse_") && (pass.name.ends_with("_batchnorm") || pass.name.ends_with("_scale"));
  });
  registry.pipelines.add(std::move(palettes));
  registry.pipelines.add(extended(base, "default_sparsification",
                                  "default, and lossless sparse storage for weights that are mostly zero",
                                  "prune_weights", {{"threshold", 0.0}}));
}

}  // namespace graphmill::passes
