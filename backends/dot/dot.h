#pragma once

#include "convert/backend.h"

namespace graphmill {

struct Drawing {
  std::string text;  // in Graphviz's language
  int64_t parts;     // boxes and arrows
};

Drawing draw(const Program& program, const Context& context);

/// What the backends that draw can be told.
std::vector<Setting> picture_flags();

}  // namespace graphmill
