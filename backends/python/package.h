#pragma once

#include "backends/python/dialect.h"

namespace graphmill::python {

/// Writes the folder: `model.py`, its weights, a README and the dialect's own files.
void write_package(const Program& program, const Dialect& dialect, const Path& folder);

}  // namespace graphmill::python
