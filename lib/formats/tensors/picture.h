#pragma once

#include "support/file.h"
#include "tensor/tensor.h"

namespace graphmill {

/// Whether the file starts as a JPEG or a PNG does, whatever its name.
bool is_picture(const Path& path);

/// Its pixels as they are stored, without their alpha: uint8[height, width, 3], in the order red, green, blue.
Tensor read_picture(const Path& path);

}  // namespace graphmill
