#pragma once

#include "convert/written.h"

namespace graphmill::spec {
class Model;
}  // namespace graphmill::spec

// A detector is a pipeline of two models: the network, and Core ML's own suppression.
namespace graphmill::to_coreml {

/// `detector` without the suppression that it ends in.
Program network_of(const Program& detector);

/// The message for the whole detector, from that of its network. `ports` are the network's, and become its own.
spec::Model pipeline_of(spec::Model network, const Program& detector, FunctionPorts& ports);

}  // namespace graphmill::to_coreml
