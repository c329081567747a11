#pragma once

#include "convert/output_edits.h"
#include "ir/expr.h"

namespace graphmill {

/// A row for each box.
struct Detections {
  Expr confidence;   // [boxes, classes]
  Expr coordinates;  // [boxes, 4]: the centre and the size, as parts of the image
  bool are_chosen;   // each has one score and a label, as after suppression
};

/// Reads a detector's outputs in one of the layouts. Outputs that do not fit it are a usage error.
Detections detections_in(const Exprs& outputs, const DetectorHead& head, const Log& log);

}  // namespace graphmill
