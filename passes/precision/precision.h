#pragma once

#include "pipeline/pass.h"

namespace graphmill {

/// Acts on the flags `precision`, `calibrate` and `scan-weights`.
Pass add_fp16_cast();

}  // namespace graphmill
