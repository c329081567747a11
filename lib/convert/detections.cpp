#include "convert/detections.h"

#include "ops/coordinates.h"
#include "rewrite/ranges.h"
#include "support/text.h"

namespace graphmill {
namespace {

/// Core ML's suppression has no batch axis.
Expr unbatched(const Expr& x, int64_t rank) { return x.rank() == rank + 1 && x.dim(0) == 1 ? squeezed(x, {0}) : x; }

/// An output as [boxes, width]. Empty if neither axis has that size. Where both have, `has_boxes_last` decides.
Expr rows_of(const Expr& output, int64_t width, bool has_boxes_last) {
  const Expr x = unbatched(output, 2);
  if (x.rank() != 2 || !contains(x.shape(), width)) return {};
  return x.dim(0) == width && (has_boxes_last || x.dim(1) != width) ? transposed(x, {1, 0}) : x;
}

Expr columns(const Expr& rows, int64_t first, int64_t count) { return sliced(rows, 1, first, first + count); }

struct Parts {
  Expr boxes;
  Expr scores;
  Expr labels;  // with one score for each box
};

Parts parts_of_table(const Expr& output, const DetectorHead& head) {
  if (head.layout == "yolov5") {
    const Expr rows = rows_of(output, 5 + head.classes, false);
    return rows ? Parts{columns(rows, 0, 4), columns(rows, 5, head.classes) * columns(rows, 4, 1)} : Parts();
  }
  if (const Expr rows = head.layout.starts_with("corners") ? rows_of(output, 6, false) : Expr())
    return {columns(rows, 0, 4), columns(rows, 4, 1), columns(rows, 5, 1)};
  const Expr rows = rows_of(output, 4 + head.classes, head.layout == "yolov8");
  return rows ? Parts{columns(rows, 0, 4), columns(rows, 4, head.classes)} : Parts();
}

/// The boxes are the first output that can be, and labels are integers or else the last.
Parts parts_of_several(Exprs outputs, const DetectorHead& head) {
  const auto boxes =
      std::ranges::find_if(outputs, [](const Expr& x) { return static_cast<bool>(rows_of(x, 4, false)); });
  if (boxes == outputs.end() || outputs.size() > 3 || head.layout == "yolov5") return {};
  Parts parts{rows_of(*boxes, 4, head.layout == "yolov8")};
  const bool has_boxes_last = boxes->dim(-1) != 4;
  outputs.erase(boxes);
  std::ranges::stable_partition(outputs, [](const Expr& x) { return is_float(x.dtype()); });
  const auto column = [](const Expr& x) {
    return unbatched(x, 1).rank() == 1 ? unsqueezed(unbatched(x, 1), {1}) : rows_of(x, 1, false);
  };
  if (outputs.size() == 2) parts.labels = column(outputs[1]);
  if (outputs.size() == 2 && !parts.labels) return {};
  parts.scores =
      parts.labels || head.classes == 1 ? column(outputs[0]) : rows_of(outputs[0], head.classes, has_boxes_last);
  return parts;
}

std::string expected_by(const DetectorHead& head) {
  const int64_t classes = head.classes;
  if (head.layout == "yolov5") return fmt::format("[1, boxes, {}]", 5 + classes);
  if (head.layout == "yolov8") return fmt::format("[1, {}, boxes]", 4 + classes);
  return fmt::format("[boxes, 4] and [boxes, {}], or [boxes, 4], [boxes] and [boxes]", classes);
}

Expr centres_of(const Expr& boxes, const std::string& layout) {
  if (!layout.starts_with("corners")) return boxes;
  const Expr xy = layout == "corners" ? boxes : gathered(boxes, Ints{1, 0, 3, 2}, 1);
  const Expr low = columns(xy, 0, 2);
  const Expr size = columns(xy, 2, 2) - low;
  return concatenated({low + size * 0.5, size}, 1);
}

/// Core ML needs to know the number of rows. Those that are added have no confidence.
Expr with_rows(const Expr& x, int64_t count) {
  if (x.dim(0) == count) return x;
  return sliced(concatenated({x, full(x.builder(), {count, x.dim(1)}, 0, x.dtype())}, 0), 0, 0, count);
}

}  // namespace

Texts detector_layouts() { return {"yolov5", "yolov8", "centres", "corners", "corners_yx"}; }

Detections detections_in(const Exprs& outputs, const DetectorHead& head, const Log& log) {
  const Parts parts = outputs.size() == 1 ? parts_of_table(outputs[0], head) : parts_of_several(outputs, head);
  if (!parts.boxes || !parts.scores || surely_differ(parts.boxes.dim(0), parts.scores.dim(0))) {
    fail_usage(
        "with {}, the layout {} is {}, and the model gives {}; check the labels and the layout, or choose outputs with "
        "--output",
        counted(head.classes, "label"), head.layout, expected_by(head), fmt::join(types_of(outputs.values()), ", "));
  }
  Builder& builder = parts.boxes.builder();
  if (may_be_logits(builder.program(), *parts.scores) && head.layout != "yolov5")
    log.warn(
        "Vision needs scores from 0 to 1, and these come from no sigmoid or softmax; if they are logits, export the "
        "model with one");
  const Ranges ranges(builder.program());
  Expr confidence = cast_to(parts.scores, DType::Float32);
  if (parts.labels) {
    if (const double last = ranges.of(*parts.labels).max;
        last >= static_cast<double>(head.classes) && last < ranges.integer_bound())
      log.warn(
          "the model may give the class {}, and a box of a class that has no label is dropped; list a label for each",
          last);
    confidence =
        ops::select(ops::equal(cast_to(parts.labels, DType::Int64), positions(builder, head.classes)), confidence, 0);
  }
  const Tensor extent = Tensor::vector(joined(head.extent, head.extent)).cast(DType::Float32);
  const Expr coordinates = centres_of(cast_to(parts.boxes, DType::Float32), head.layout) / Constant(extent);

  constexpr double most_boxes = 200'000;
  const double count = std::min(ranges.of(parts.boxes.dim(0)).max, ranges.of(parts.scores.dim(0)).max);
  if (count > most_boxes)
    fail_usage(
        "nothing limits the number of boxes; give the image one size with --dim, or cut the model before its "
        "suppression with --output");
  const auto rows = static_cast<int64_t>(count);
  return {padded(with_rows(confidence, rows), {0}, {head.columns - head.classes}), with_rows(coordinates, rows),
          static_cast<bool>(parts.labels)};
}

}  // namespace graphmill
