#pragma once

#include "ir/op_def.h"

// Ops that keep as many elements as the data calls for.
namespace graphmill::ops {

/// (boxes, scores, max_per_class, iou_threshold, score_threshold?) with `center_point_box`, as ONNX's: `boxes` is
/// [batch, boxes, 4] and `scores` [batch, classes, boxes]. It gives int64 [kept, 3]: batch, class and box.
extern const OpDef non_maximum_suppression;
/// (x) with `axis` and `sorted` (else in order of appearance): the different slices, and as int64 vectors where each
/// first appears, which of them each slice of `x` is, and how often each appears.
extern const OpDef unique;

void add_selection_ops(OpTable& table);

}  // namespace graphmill::ops
