#pragma once

#include <string>

#include "tensor/tensor.h"

namespace graphmill {

/// A PNG file of uint8 [height, width, channels]: grey, RGB or RGBA.
std::string encode_png(const Tensor& pixels);

}  // namespace graphmill
