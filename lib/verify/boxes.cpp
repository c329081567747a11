#include "verify/boxes.h"

#include "tensor/strided.h"

namespace graphmill::measures {
namespace {

/// A confident box is matched by one that is half as sure, so that a tie at the threshold fails nothing.
constexpr float confident = 0.25;
constexpr float least_overlap = 0.5;
constexpr int64_t most_compared = 1000;

struct Detection {
  std::array<float, 4> corners;
  int64_t label;
  float score;
  int64_t image;
};
using Detections = std::vector<Detection>;
using Row = std::span<const float>;

/// Intersection over union.
float overlap(const std::array<float, 4>& a, const std::array<float, 4>& b) {
  const auto common = [&](int i) { return std::max(std::min(a[i + 2], b[i + 2]) - std::max(a[i], b[i]), 0.0F); };
  const auto area = [](const auto& box) { return (box[2] - box[0]) * (box[3] - box[1]); };
  return a == b ? 1 : common(0) * common(1) / (area(a) + area(b) - common(0) * common(1));
}

/// All the outputs side by side, as [..., boxes, numbers].
Tensor table_of(const Tensors& outputs, std::string_view layout) {
  Tensor first = outputs[0].cast(DType::Float32);
  require(first.rank() >= 2, "an output of the shape {} holds no boxes", first.shape());
  Ints turned = iota(0, first.rank());
  if (layout == "yolov8") std::swap(turned.back(), turned.end()[-2]);
  first = transposed(first, turned);
  const Ints boxes = sublist(first.shape(), 0, -1);
  std::vector<Tensor> columns{first};
  for (const Tensor& more : sublist<Tensor>(outputs, 1)) {
    const Tensor column = more.shape() == boxes ? more.reshaped(joined(boxes, {1})) : more;
    require(sublist(column.shape(), 0, -1) == boxes, "an output of the shape {} has no row for each of the boxes {}",
            more.shape(), first.shape());
    columns.push_back(column.cast(DType::Float32));
  }
  return concatenated(columns, first.rank() - 1);
}

/// Each class of each box that could match a confident one, best first.
Detections detections_in(const Tensors& outputs, std::string_view layout) {
  const Tensor table = table_of(outputs, layout);
  const int64_t width = table.shape().back();
  const int64_t first_score = layout == "yolov5" ? 5 : 4;
  require(width > first_score, "a box of {} numbers has no score in the layout {}", width, layout);
  const bool has_label = layout == "corners" && width == 6 && (outputs.size() != 2 || outputs[0].shape().back() != 4);
  Detections found;
  for (int64_t box = 0; box < table.size() / width; ++box) {
    const Row row = table.data<float>().subspan(box * width, width);
    const std::array corners = layout == "corners" ? std::array{row[0], row[1], row[2], row[3]}
                                                   : std::array{row[0] - row[2] / 2, row[1] - row[3] / 2,
                                                                row[0] + row[2] / 2, row[1] + row[3] / 2};
    for (int64_t i = first_score; i < (has_label ? 5 : width); ++i) {
      const float score = layout == "yolov5" ? row[4] * row[i] : row[i];
      if (score >= confident / 2)
        found.push_back({corners, has_label ? std::llround(row[5]) : i, score, box / table.shape().end()[-2]});
    }
  }
  std::ranges::stable_sort(found, std::greater(), &Detection::score);
  return found;
}

void count_matches(const Detections& wanted, const Detections& offered, Mean& matched) {
  for (const Detection& box : sublist(wanted, 0, most_compared)) {
    if (box.score < confident) break;
    const auto matches = [&](const Detection& other) {
      return other.image == box.image && other.label == box.label && other.score >= box.score / 2 &&
             overlap(box.corners, other.corners) >= least_overlap;
    };
    matched = {matched.sum + (std::ranges::any_of(offered, matches) ? 1 : 0), matched.count + 1};
  }
}

}  // namespace

Texts box_layouts() { return {"yolov8", "yolov5", "corners"}; }

Mean matched_boxes(const Tensors& actual, const Tensors& expected, std::string_view layout) {
  const Detections got = detections_in(actual, layout);
  const Detections want = detections_in(expected, layout);
  Mean matched;
  count_matches(want, got, matched);
  count_matches(got, want, matched);
  return matched;
}

}  // namespace graphmill::measures
