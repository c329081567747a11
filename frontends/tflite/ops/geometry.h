#pragma once

#include "frontends/tflite/table.h"
#include "import/layers.h"

namespace graphmill::from_tflite {

/// The options `prefix_d`, `prefix_h` and `prefix_w`, as far as the node has them.
Ints spatial_options(const Node& node, std::string_view prefix);
layers::Geometry geometry_of(const Node& node);

}  // namespace graphmill::from_tflite
