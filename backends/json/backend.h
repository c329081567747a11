#pragma once

#include "convert/backend.h"

namespace graphmill {

/// Large constants go to `<output>.safetensors`.
Backend json_backend();

}  // namespace graphmill
