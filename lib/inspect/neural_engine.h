#pragma once

#include "ir/model.h"

namespace graphmill {

/// Something in a Core ML model that is known to keep work off the Neural Engine, or to slow it there. Core ML decides
/// on each device where an op runs, so the absence of these promises nothing.
struct Obstacle {
  std::string cause;
  std::string place;  // the first, if there are several
  int64_t count;
  std::string remedy;  // empty if no flag removes it
};

std::vector<Obstacle> neural_engine_obstacles(ModelView model);

}  // namespace graphmill
