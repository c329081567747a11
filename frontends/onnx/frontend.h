#pragma once

#include "convert/frontend.h"

namespace graphmill {

Frontend onnx_frontend();

}  // namespace graphmill
