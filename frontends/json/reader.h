#pragma once

#include "convert/input_shapes.h"
#include "formats/json.h"
#include "formats/safetensors.h"

namespace graphmill::from_json {

/// `weights` are the tensors of the file that the graph names.
Program read_graph(const JsonNode& graph, const NamedConstants& weights, const OpTable& ops, InputShapes& shapes);

}  // namespace graphmill::from_json
