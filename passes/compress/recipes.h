#pragma once

#include "convert/registry.h"

namespace graphmill::passes {

/// The flags of compression, and the lossless pipelines. These extend `default`, which must be there.
void add_compression_recipes(Registry& registry);

}  // namespace graphmill::passes
