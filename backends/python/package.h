#pragma once

#include "backends/python/framework.h"

namespace graphmill::python {

/// Writes the folder: `model.py`, its weights, a README and the framework's own files.
void write_package(const Program& program, const Framework& framework, const Path& folder);

}  // namespace graphmill::python
