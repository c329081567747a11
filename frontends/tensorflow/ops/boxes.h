#pragma once

#include "ir/expr.h"

namespace graphmill::from_tensorflow {

struct Suppression {
  Expr most_per_class;
  Expr iou_threshold;
  Expr score_threshold;  // a score must exceed it
};

/// The best boxes of each image, as [batch, count] and best first. The places that are left over are not valid.
struct Detections {
  /// `boxes` is [batch, boxes, 1 or classes, 4], and `scores` is [batch, boxes, classes].
  Detections(const Expr& boxes, const Expr& scores, const Suppression& suppression, const Dim& count);

  /// `x`, [batch, count, ...], with zeros in the places that are not valid.
  Expr masked(const Expr& x) const;

  Expr is_valid;
  Expr valid_count;  // int32 [batch]
  Expr positions;    // of the boxes
  Expr classes;
  Expr scores;
  Expr corners;
};

}  // namespace graphmill::from_tensorflow
