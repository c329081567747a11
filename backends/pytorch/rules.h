#pragma once

#include "backends/python/dialect.h"

namespace graphmill::pytorch {

python::Rules rules();
bool computes(const OpDef& def, DType dtype);

}  // namespace graphmill::pytorch
