#pragma once

#include "ir/op_def.h"

// Variants of ops that only ONNX has. They are ops, so that passes can clean up around them.
namespace graphmill::to_onnx {

/// The transpose of `non_zero`.
extern const OpDef non_zero_by_axis;

}  // namespace graphmill::to_onnx
