#pragma once

#include "ir/program.h"

namespace graphmill::ops::coreml {

/// Core ML's NonMaximumSuppression model. (confidence, coordinates) are [boxes, classes] and [boxes, 4], as a centre
/// and a size. It gives the rows that survive, best first; a row's score and class are those of its largest confidence.
/// With `iou_threshold`, `confidence_threshold`, `per_class` and the names of the `classes`.
extern const OpDef suppression;

/// The one whose results are all that a block gives, or null.
Op* final_suppression(const Block& block);
/// Makes that op's operands the outputs. Returns whether there was one.
bool remove_final_suppression(Program& program);

}  // namespace graphmill::ops::coreml
