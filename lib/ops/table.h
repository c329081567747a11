#pragma once

#include "ir/op_def.h"

namespace graphmill::ops {

/// Every op that graphmill defines.
OpTable builtin_table();

}  // namespace graphmill::ops
