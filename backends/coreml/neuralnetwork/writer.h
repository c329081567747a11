#pragma once

#include "backends/coreml/neuralnetwork/converters.h"
#include "convert/written.h"
#include "pipeline/pass.h"

namespace graphmill::to_coreml {

/// Writes a legal program as an .mlmodel.
Written write_network(const Program& program, const LayerConverters& converters, const Path& output,
                      const Context& context);

}  // namespace graphmill::to_coreml
