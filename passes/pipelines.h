#pragma once

#include "convert/registry.h"

namespace graphmill::passes {

/// `default`, `cleanup` and `empty`.
void add_pipelines(Registry& registry);

}  // namespace graphmill::passes
