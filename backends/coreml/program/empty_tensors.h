#pragma once

#include "ir/rewriter.h"

// Core ML has no empty tensors. The ops that make one are left alone, and die once nothing reads it.
namespace graphmill::to_coreml {

bool has_empty_data(const Op& op);

/// The results of such an op without its empty operands, where they are not empty themselves.
Exprs without_empty_data(Rewriter& op);

}  // namespace graphmill::to_coreml
