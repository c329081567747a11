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
  /// Users know these three as one pass, `legalise`, and its options are those of all.
  Pass legalise;
  std::vector<Pass> before_legalise;
  std::vector<Pass> after_legalise;
};

/// Everything that a conversion will run, in order.
struct Plan {
  /// Runs the three stages. A conversion and its replay both come through here.
  void run_stages(Program& program, const Context& context, const PassPipeline::Observer& observe) const;
  std::size_t step_count() const;

  PassPipeline rules;
  std::array<PassPipeline, all_stages.size()> stages;
};

/// Checks every name and option, and carries skips and options to all three stages. A fault is a usage error.
Plan resolve(const Recipe& recipe, const Defaults& defaults, const Catalogue<Pass>& passes, const Log& log);

}  // namespace graphmill
