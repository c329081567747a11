#pragma once

#include "convert/backend.h"

namespace graphmill {

Backend onnx_backend();

}  // namespace graphmill
