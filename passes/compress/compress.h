#pragma once

#include "convert/registry.h"

namespace graphmill {

Pass linear_quantize_weights();
Pass palettize_weights();
Pass prune_weights();

/// Adds those passes, the flag `--compress`, and the lossless pipelines. These extend `default`, which must be there.
void add_compression(Registry& registry);

}  // namespace graphmill
