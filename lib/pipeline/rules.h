#pragma once

#include "formats/json/node.h"
#include "pipeline/recipe.h"

namespace graphmill {

/// A rule of a pipeline file (docs/reference/rules.md), as a pass. `number` names it if it has no name of its own.
Recipe::Rule read_rule(const JsonNode& node, std::size_t number);

}  // namespace graphmill
