#pragma once

#include "convert/registry.h"

namespace graphmill {

/// Every frontend, pass, pipeline and backend that graphmill ships.
Registry builtin_registry();

}  // namespace graphmill
