#include "frontends/tensorflow/ops/boxes.h"

#include "frontends/tensorflow/table.h"
#include "import/numpy_indexing.h"
#include "ops/algebra.h"
#include "ops/control.h"
#include "ops/coordinates.h"
#include "ops/indexing.h"
#include "ops/layout.h"
#include "ops/reduction.h"
#include "ops/selection.h"
#include "ops/shaping.h"

namespace graphmill::from_tensorflow {
namespace {

/// [kept, 3]: the image, the class and the box.
Expr survivors(const Expr& boxes, const Expr& scores, const Suppression& suppression) {
  return ops::non_maximum_suppression(
      {boxes, scores, suppression.most_per_class, suppression.iou_threshold, suppression.score_threshold});
}

Expr overlap_with(const Expr& boxes, const Expr& chosen) {
  const Exprs corners = chunks(boxes, 1, 2);
  const Expr low = ops::minimum(corners[0], corners[1]);
  const Expr high = ops::maximum(corners[0], corners[1]);
  const auto area = [](const Expr& sides) { return gathered(sides, 0, 1) * gathered(sides, 1, 1); };
  const Expr shared = area(
      ops::maximum(ops::minimum(high, gathered(high, chosen, 0)) - ops::maximum(low, gathered(low, chosen, 0)), 0));
  const Expr own = area(high - low);
  return ops::select(shared > 0, shared / (own + gathered(own, chosen, 0) - shared), 0);
}

/// Soft suppression: each box that is kept lowers the scores of those that it overlaps. Gives `most` positions and
/// scores, with zeros after the valid ones, and how many are valid.
Exprs suppress_softly(const Node& node, const Suppression& suppression, const Expr& sigma) {
  Builder& builder = *node.builder;
  const Expr least = suppression.score_threshold;
  const Expr places = positions(builder, node.input(1).dim(0));
  const auto step = [&](const Exprs& state) {
    const Expr& scores = state[1];
    const Expr& is_left = state[2];
    const Expr best = ops::reduce_argmax(ops::select(is_left, scores, -HUGE_VAL));
    const Expr is_valid = gathered(is_left, best, 0);
    const Expr overlap = overlap_with(node.input(0), best);
    const Expr lowered = scores * ops::exp(ops::square(overlap) * (-0.5 / sigma));
    Expr stays = is_left & ops::not_equal(places, best) & (lowered > least);
    if (node.flag("also_suppresses")) stays = stays & (overlap < suppression.iou_threshold);  // TFLite's way
    return Exprs{builder.scalar(1, DType::Bool),
                 lowered,
                 stays,
                 ops::select(is_valid, best, 0),
                 ops::select(is_valid, gathered(scores, best, 0), 0),
                 cast_to(is_valid, DType::Int32)};
  };
  const Exprs results = builder.build_all(
      ops::for_loop, {suppression.most_per_class, {}, node.input(1), node.input(1) > least}, {}, {step});
  return {cast_to(results[2], DType::Int32), results[3], ops::reduce_sum(results[4])};
}

Expr first(const Expr& x, const Expr& count) { return ops::slice_by_index(x, Ints{0}, unsqueezed(count, {0})); }

/// The positions, their scores and their number, for all five versions of the op.
Exprs suppress(const Node& node) {
  const Expr scores = node.input(1);
  const Expr iou = node.has("iou_threshold") ? node.builder->scalar(node.real("iou_threshold"), scores.dtype())
                                             : node.optional_input(3);
  const auto number = [&](const Expr& x) { return x ? scalar_as(x, scores.dtype()) : x; };
  const Suppression suppression{scalar_as(node.input(2), DType::Int64),
                                iou ? number(iou) : node.builder->scalar(0.5, scores.dtype()),
                                number(node.optional_input(4))};
  const bool pads = node.flag("pad_to_max_output_size");
  if (node.optional_input(5) && node.constant(5).item<double>() > 0) {
    const Exprs all = suppress_softly(node, suppression, number(node.input(5)));
    return pads ? all : Exprs{first(all[0], all[2]), first(all[1], all[2]), all[2]};
  }
  const Expr kept = gathered(survivors(unsqueezed(node.input(0), {0}), unsqueezed(scores, {0, 1}), suppression), 2, 1);
  const auto sized = [&](const Expr& x) {
    const Expr zeros = ops::fill(unsqueezed(suppression.most_per_class, {0}), Tensor::scalar(0, x.dtype()));
    return pads ? first(concatenated({x, zeros}, 0), suppression.most_per_class) : x;
  };
  return {sized(cast_to(kept, DType::Int32)), sized(gathered(scores, kept, 0)),
          size_as(*node.builder, kept.dim(0), DType::Int32)};
}

Exprs suppress_by_class(const Node& node) {
  const Expr scores = node.input(1);
  Dim count = node.constant_integer(3);
  if (node.flag("pad_per_class")) count = min(count, scores.dim(2) * node.constant_integer(2));
  const Detections found(node.input(0), scores, {node.input(2), node.input(4), node.input(5)}, count);
  const Expr corners = node.flag("clip_boxes", true) ? ops::clip(found.corners, 0, 1) : found.corners;
  return {found.masked(corners), found.masked(found.scores), found.masked(cast_to(found.classes, scores.dtype())),
          found.valid_count};
}

}  // namespace

Detections::Detections(const Expr& boxes, const Expr& all_scores, const Suppression& suppression, const Dim& count) {
  Builder& builder = boxes.builder();
  const Dim& batch = all_scores.dim(0);
  const Dim& box_count = all_scores.dim(1);
  const Dim& class_count = all_scores.dim(2);
  // Classes that have boxes of their own are suppressed as images of their own.
  const Dim& sets = boxes.dim(2);
  const Expr corner_sets = reshaped(transposed(boxes, {0, 2, 1, 3}), {batch * sets, box_count, 4});
  const Expr score_sets = reshaped(transposed(all_scores, {0, 2, 1}), {batch * sets, class_count / sets, box_count});
  const Expr kept = survivors(corner_sets, score_sets, suppression);
  const Expr flags = ops::scatter_nd(full(builder, score_sets.shape(), 0, DType::Int32), kept,
                                     full(builder, {kept.dim(0)}, 1, DType::Int32));

  const auto by_image = [&](const Expr& x) {
    return padded(reshaped(x, {batch, class_count * box_count}), {0}, {max(count - class_count * box_count, 0)});
  };
  const Expr is_kept = by_image(flags);
  const Expr candidates = by_image(score_sets);
  const Expr best = ops::topk.all({ops::select(is_kept > 0, candidates, -HUGE_VAL), size_value(builder, count)})[1];
  const Expr validity = ops::gather_along_axis({is_kept, best}, {{"axis", 1}});
  is_valid = validity > 0;
  valid_count = reduced(ops::reduce_sum, validity, {1}, false);
  scores = ops::gather_along_axis({candidates, best}, {{"axis", 1}});
  const Expr places = masked(best);
  positions = ops::mod(places, size_value(builder, box_count));
  classes = ops::floor_div(places, size_value(builder, box_count));
  corners = taken(reshaped(corner_sets, {batch, sets * box_count, 4}), sets == 1 ? positions : places, 1, 1);
}

Expr Detections::masked(const Expr& x) const { return ops::select(unsqueezed(is_valid, iota(2, x.rank())), x, 0); }

void add_box_importers(ImporterTable& table) {
  table.add("NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3",
            [](const Node& node) { return suppress(node)[0]; });
  table.add("NonMaxSuppressionV4", [](const Node& node) { return picked<Expr>(suppress(node), {0, 2}); });
  table.add("NonMaxSuppressionV5", suppress);
  table.add("CombinedNonMaxSuppression", suppress_by_class);
}

}  // namespace graphmill::from_tensorflow
