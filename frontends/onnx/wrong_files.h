#pragma once

#include "support/file.h"

namespace graphmill::from_onnx {

/// Refuses a file or a folder that is often mistaken for a model, saying what it is and what to do.
void refuse_wrong_file(const Path& path);

}  // namespace graphmill::from_onnx
