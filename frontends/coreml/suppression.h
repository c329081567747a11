#pragma once

#include "ir/program.h"

namespace graphmill::spec {
class Model;
}  // namespace graphmill::spec

namespace graphmill::from_coreml {

/// Whether it is a pipeline of an ML program and Core ML's suppression.
bool is_detector(const spec::Model& model);

/// Makes the suppression `model` the end of `network`, with the thresholds that apply unless an app sets others.
void append_suppression(Program& network, const spec::Model& model);

}  // namespace graphmill::from_coreml
