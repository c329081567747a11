#pragma once

#include "formats/json/node.h"
#include "formats/tensors/safetensors.h"
#include "import/input_shapes.h"

namespace graphmill::from_json {

/// `weights` are the tensors of the file that the graph names.
Program read_graph(const JsonNode& graph, const NamedConstants& weights, const OpTable& ops, InputShapes& shapes);

}  // namespace graphmill::from_json
