#pragma once

#include "backends/coreml/program/converters.h"
#include "pipeline/pass.h"
#include "support/file.h"

namespace graphmill::to_coreml {

/// Writes a legal program as an .mlpackage.
void write_package(const Program& program, const MilConverters& converters, const Path& package,
                   const Context& context);

}  // namespace graphmill::to_coreml
