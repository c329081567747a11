#pragma once

#include <string_view>

#include "support/file.h"

namespace graphmill {

/// Refuses a file or a folder that is often mistaken for a model, saying what it is and what to do. `expected` is what
/// the frontend reads: "an ONNX model".
void refuse_foreign_file(const Path& path, std::string_view expected);

}  // namespace graphmill
