#include <cmath>

#include "frontends/tensorflow/ops/boxes.h"
#include "frontends/tflite/table.h"
#include "import/numpy_indexing.h"
#include "ops/algebra.h"
#include "ops/reduction.h"

// The op that ends most detectors, and the ops that are refused.
namespace graphmill::from_tflite {
namespace {

/// From offsets and anchors (y, x, height, width) to corners.
Expr decoded_boxes(const Node& node) {
  const auto scales = [&](const char* first, const char* second) {
    return Tensor::vector(Reals{node.real(first), node.real(second)}).cast(DType::Float32);
  };
  const Expr offsets = node.input(0);
  const Exprs anchors = chunks(node.input(2), -1, 2);
  const Expr centres = sliced(offsets, -1, 0, 2) / scales("y_scale", "x_scale") * anchors[1] + anchors[0];
  const Expr halves = ops::exp(sliced(offsets, -1, 2, 4) / scales("h_scale", "w_scale")) * (anchors[1] * 0.5);
  return concatenated({centres - halves, centres + halves}, -1);
}

/// Gives boxes, classes, scores and their number. The fast way suppresses boxes by their best class alone.
Exprs detection_post_process(const Node& node) {
  Builder& builder = *node.builder;
  const Expr boxes = unsqueezed(decoded_boxes(node), {2});
  const Expr scores = sliced(node.input(1), 2, -node.count("num_classes"), to_the_end);  // after any background
  const int64_t count = node.count("max_detections");
  const int64_t classes_each = node.count("max_classes_per_detection");
  const bool is_regular = node.flag("use_regular_nms");
  // Here a score may equal the threshold.
  const float least = std::nextafter(static_cast<float>(node.real("nms_score_threshold")), -HUGE_VALF);
  const from_tensorflow::Suppression suppression{
      builder.constant(Tensor::scalar(is_regular ? node.integer("detections_per_class", 100) : count)),
      builder.scalar(node.real("nms_iou_threshold"), DType::Float32), builder.scalar(least, DType::Float32)};
  const from_tensorflow::Detections found(boxes, is_regular ? scores : reduced(ops::reduce_max, scores, {2}),
                                          suppression, count);
  const Expr valid_count = cast_to(found.valid_count, DType::Float32);
  if (is_regular) {
    const auto sized = [&](const Expr& x) {
      const Shape none(x.rank() - 1, 0);
      return padded(found.masked(x), none, joined({count * (classes_each - 1)}, sublist(none, 1)));
    };
    return {sized(found.corners), sized(cast_to(found.classes, DType::Float32)), sized(found.scores), valid_count};
  }
  const Exprs best = ops::topk.all({taken(scores, found.positions, 1, 1), classes_each});
  const auto in_rows = [&](const Expr& x) { return reshaped(found.masked(x), {x.dim(0), count * classes_each}); };
  return {repeated(found.masked(found.corners), 1, classes_each), in_rows(cast_to(best[1], DType::Float32)),
          in_rows(best[0]), valid_count};
}

}  // namespace

void add_custom_importers(ImporterTable& table) {
  table.add("TFLite_Detection_PostProcess", detection_post_process);
  table.add("edgetpu-custom-op ethos-u", [](const Node&) -> Items {
    throw Error("it is compiled for an accelerator", "convert the .tflite file that was given to that compiler");
  });
  table.add("VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE SVDF", [](const Node&) -> Items {
    throw Error("it keeps a state between calls", "export the model with its state as an input and an output");
  });
}

}  // namespace graphmill::from_tflite
