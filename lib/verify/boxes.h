#pragma once

#include "ir/op_def.h"
#include "verify/measures.h"

namespace graphmill::measures {

/// "yolov8", "yolov5" and "corners": see docs/reference/verification.md.
Texts box_layouts();

/// How many of either detector's confident boxes the other has too. Their order and their number may differ.
Mean matched_boxes(const Tensors& actual, const Tensors& expected, std::string_view layout);

}  // namespace graphmill::measures
