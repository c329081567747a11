#pragma once

#include "backends/onnx/target.h"
#include "ir/rewriter.h"

namespace graphmill::to_onnx {

/// Builds an op that is no ONNX node from ones that are, where that beats its decomposition.
Exprs lower(Rewriter& op, const Target& target);

}  // namespace graphmill::to_onnx
