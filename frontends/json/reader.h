#pragma once

#include "convert/frontend.h"
#include "formats/json/node.h"
#include "formats/tensors/safetensors.h"

namespace graphmill::from_json {

/// `weights` are the tensors of the file that the graph names.
Model read_graph(const JsonNode& graph, const NamedConstants& weights, InputShapes& shapes,
                 const ImportContext& context);

}  // namespace graphmill::from_json
