#pragma once

#include "convert/registry.h"

namespace graphmill::passes {

/// `--kv-cache`, which puts `hold_kv_cache` into the pipeline.
inline void add_kv_cache_flag(Registry& registry) {
  registry.flags.push_back(
      {"kv-cache", 0, "Keep a decoder's growing cache in states, with room for this many positions"});
  registry.flag_recipes.emplace_back([](const Settings& flags, Recipe& recipe) {
    if (!flags.is_given("kv-cache")) return;
    if (flags.is_given("calibrate") || flags.is_given("max-size")) {
      fail_usage(
          "--calibrate and --max-size need the model with its growing cache; first convert with them to a .mil file, "
          "and then convert that with --kv-cache");
    }
    const bool is_listed =
        std::ranges::count(recipe.backend.value_or(Recipe::Passes()), "hold_kv_cache", &PassRef::name) > 0;
    if (!is_listed) recipe.insertions.push_back({"hold_kv_cache", "legalise", false});
    recipe.options.push_back({"hold_kv_cache", "positions", flags.integer("kv-cache"), true});
  });
}

}  // namespace graphmill::passes
