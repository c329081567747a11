#pragma once

#include "backends/python/framework.h"

namespace graphmill::pytorch {

python::Rules rules();
bool computes(const OpDef& def, DType dtype);

}  // namespace graphmill::pytorch
