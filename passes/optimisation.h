#pragma once

#include "convert/registry.h"

namespace graphmill::passes {

/// Registers the passes of cleanup/ and fuse/, and the pipelines `cleanup` and `default` that are made of them.
void add_optimisation(Registry& registry);

}  // namespace graphmill::passes
