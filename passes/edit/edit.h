#pragma once

#include "pipeline/pass.h"

// Passes that change a model's results on purpose.
namespace graphmill {

Pass replace_norm();

}  // namespace graphmill
