#pragma once

#include "convert/backend.h"

namespace graphmill {

/// The program as a Graphviz graph.
std::string draw(const Program& program, const OpTable& ops);

}  // namespace graphmill
