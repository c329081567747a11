#pragma once

#include "convert/backend.h"
#include "convert/frontend.h"
#include "pipeline/catalogue.h"

namespace graphmill {

/// Everything that a conversion can pick by name. A new one has the ops and the common flags, and nothing else.
struct Registry {
  Registry();

  /// The common flags and those of every frontend and backend, each once.
  std::vector<Setting> all_flags() const;
  std::vector<Setting> frontend_flags() const;

  OpTable ops;
  Catalogue<Frontend> frontends{"frontend"};
  Catalogue<Backend> backends{"backend"};
  Catalogue<Pass> passes{"pass"};
  Catalogue<Recipe> pipelines{"pipeline"};
  /// Flags of `convert` that belong to no one format.
  std::vector<Setting> flags;
  /// Each may add to the recipe what a flag asks for, before the user's own skips and options.
  std::vector<std::function<void(const Settings& flags, Recipe&)>> flag_recipes;
};

}  // namespace graphmill
