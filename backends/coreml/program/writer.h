#pragma once

#include "backends/coreml/program/converters.h"
#include "convert/written.h"
#include "support/file.h"
#include "support/log.h"

namespace graphmill::to_coreml {

/// Writes a legal model as an .mlpackage.
Written write_package(ModelView model, const MilConverters& converters, const Path& package, const Log& log);

}  // namespace graphmill::to_coreml
