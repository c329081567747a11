#pragma once

#include "formats/json/node.h"

namespace graphmill::batch {

/// The manifest, with each `${NAME}` in its strings replaced from the environment. One that has no "variables" stays as
/// it is.
JsonNode with_variables(const JsonNode& manifest);

}  // namespace graphmill::batch
