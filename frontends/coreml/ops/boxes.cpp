#include "frontends/coreml/node.h"
#include "ops/algebra.h"
#include "ops/indexing.h"
#include "ops/reduction.h"
#include "ops/sampling.h"
#include "ops/selection.h"
#include "ops/shaping.h"
#include "support/text.h"

namespace graphmill::from_coreml {
namespace {

using namespace ops;

/// For one image, `max_boxes` indices with -1 for none. The best box stays even if it is below the threshold.
Expr survivors(const Node& node, const Expr& boxes, const Expr& scores) {
  const int64_t most = node.integer("max_boxes");
  const Expr best = reduced(reduce_max, scores, {1}, false);
  const Expr kept =
      non_maximum_suppression({unsqueezed(boxes, {0}), unsqueezed(best, {0, 1}), most, node.real("iou_threshold")},
                              {{"center_point_box", true}});
  const Expr indices = reshape(sliced(padded(gathered(kept, 2, 1), {0}, {most}, -1), 0, 0, most), Ints{most});
  if (!node.has("score_threshold")) return indices;
  const Expr is_first = equal(positions(node.builder(), most), 0);
  return ops::select(is_first | (gathered(best, indices, 0) >= node.real("score_threshold")), indices, -1);
}

/// From iOS17 the boxes run along the last axis, and there is no count.
Exprs suppression(const Node& node) {
  const bool is_turned = node.target() >= coreml::Target::IOS17;
  const auto turned = [&](const Expr& x) { return is_turned ? transposed(x, {0, 2, 1}) : x; };
  const Expr boxes = turned(node.wide("boxes"));
  const Expr scores = turned(node.wide("scores"));
  require(!node.flag("per_class_suppression") || scores.dim(2) == 1, "per_class_suppression is not supported");
  constexpr int64_t most_images = 4096;  // each gets ops of its own
  require(boxes.dim(0).value() <= most_images, "a batch of more than {} is not supported", most_images);
  const Expr indices =
      stacked(map(iota(0, boxes.dim(0).value()),
                  [&](int64_t i) { return survivors(node, gathered(boxes, i, 0), gathered(scores, i, 0)); }),
              0);
  const Expr places = unsqueezed(indices, {-1});
  const auto chosen = [&](const Expr& x) {
    return turned(ops::select(places < 0, 0, gather_nd({x, places}, {{"batch_dims", 1}})));
  };
  Exprs results{chosen(boxes), chosen(scores), indices};
  if (!is_turned) results.push_back(reduced(reduce_sum, cast_to(indices >= 0, DType::Int32), {1}, false));
  return results;
}

/// Where `count` samples fall, from the first pixel of each box, whose last lies `span` further on.
Expr sample_offsets(const Expr& span, int64_t count, const std::string& mode) {
  const Expr i = cast_to(positions(span.builder(), count), span.dtype());
  if (mode == "align_corners" && count == 1) return span / 2;
  if (mode.ends_with("align_corners") && mode != "unalign_corners") return i * span / std::max<int64_t>(count - 1, 1);
  require(mode == "default" || mode == "offset_corners", "the sampling mode {} is not supported", quote(mode));
  const Expr offsets = mode == "default" ? i * (span + 1) / count : (i + 0.5) * maximum(span, 1) / count;
  return minimum(maximum(offsets, 0), maximum(span, 0));
}

/// One image for each box, as [boxes, channels, height, width].
Expr crops(const Node& node, const Expr& images, const Expr& boxes) {
  const std::string form = node.word("box_coordinate_mode", "corners_height_first");
  const Shape plane{node.integer("target_height", 1), node.integer("target_width", 1)};
  const Exprs columns = chunks(boxes * node.real("spatial_scale", 1), 1, 4);
  Exprs pixels;
  Expr inside;
  for (const int64_t axis : {0, 1}) {
    const int64_t column = form.ends_with("width_first") ? 1 - axis : axis;
    const Expr last = cast_to(size_value(node.builder(), images.dim(axis + 2) - 1), boxes.dtype());
    const Expr unit = node.flag("normalized_coordinates") ? last : Expr();
    const Expr a = affine(columns[column], unit, {});
    const Expr b = affine(columns[column + 2], unit, {});
    const bool is_centred = form.starts_with("center_size");
    const Expr offsets =
        sample_offsets(is_centred ? b : b - a, plane[axis].value(), node.word("sampling_mode", "default"));
    const Expr line = (is_centred ? a - b / 2 : a) + offsets;
    const Expr grid = expanded(unsqueezed(line, {2 - axis}), plane);
    pixels.push_back(reshaped(grid, {-1, product(plane)}));
    constexpr double slack = 1e-5;
    const Expr within = (pixels.back() > -slack) & (pixels.back() < last + slack);
    inside = inside ? inside & within : within;
  }
  const Expr samples = sampled(images, pixels, "linear", "border");
  return reshaped(ops::select(unsqueezed(inside, {1}), samples, node.real("pad_value", 0)),
                  joined({-1, images.dim(1)}, plane));
}

/// Before iOS17, a box starts with the index of its image, or else is cut from every image.
Expr crop_resize(const Node& node) {
  const Expr x = node.wide("x");
  if (!node.has("roi")) {
    const Expr images = node.has("box_indices") ? gathered(x, node.positions("box_indices"), 0) : x;
    return crops(node, images, cast_to(node["boxes"], x.dtype()));
  }
  const Expr rows = squeezed(cast_to(node["roi"], x.dtype()), {1, 3, 4});
  if (rows.dim(1) == 5) {
    const Expr images = gathered(x, cast_to(gathered(rows, 0, 1), DType::Int64), 0);
    return unsqueezed(crops(node, images, sliced(rows, 1, 1, 5)), {1});
  }
  const Expr images = tile(x, shape_value(node.builder(), {rows.dim(0), 1, 1, 1}));
  const Expr all = crops(node, images, repeated(rows, 0, x.dim(0)));
  return reshaped(all, joined({rows.dim(0), x.dim(0)}, sublist(all.shape(), 1)));
}

}  // namespace

void add_box_importers(ImporterTable& table) {
  table["non_maximum_suppression"] = suppression;
  table["crop_resize"] = crop_resize;
}

}  // namespace graphmill::from_coreml
