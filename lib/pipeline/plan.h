#pragma once

#include <array>

#include "pipeline/pass_pipeline.h"
#include "pipeline/recipe.h"

namespace graphmill {

/// What a conversion runs where the recipe does not say.
struct Defaults {
  Recipe::Passes frontend;
  Recipe::Passes main;
  Recipe::Passes backend;
  Recipe::Passes skips;  // unless the user names them
  Pass legalise;
};

/// Everything that a conversion will run, in order.
struct Plan {
  PassPipeline rules;
  std::array<PassPipeline, all_stages.size()> stages;
};

/// Checks every name and option, and carries skips and options to all three stages. A fault is a usage error.
Plan resolve(const Recipe& recipe, const Defaults& defaults, const Catalogue<Pass>& passes, const Log& log);

}  // namespace graphmill
