#include "ops/sampling.h"

#include "ops/coordinates.h"
#include "ops/define.h"
#include "ops/reduction.h"

namespace graphmill::ops {
namespace {

/// An element that takes part in a sample. An absent weight is 1.
struct Tap {
  Expr index;
  Expr weight;
};
using Taps = std::vector<Tap>;

Expr times(const Expr& a, const Expr& b) { return a ? affine(a, b, {}) : b; }

Expr reflected(const Expr& place, const Dim& size, bool align_corners) {
  const Expr period = size_as(place.builder(), align_corners ? max(size * 2 - 2, 1) : size * 2, place.dtype());
  const Expr phase = mod(place, period);
  return minimum(phase, (align_corners ? period : period - 1) - phase);
}

Taps taps_on_axis(const Expr& pixel, const Dim& size, std::string_view mode, std::string_view padding_mode,
                  bool align_corners) {
  const auto tap = [&](Expr place, Expr weight) {
    if (padding_mode == "reflection") place = reflected(place, size, align_corners);
    if (padding_mode == "zeros") {
      const Expr is_inside = (place >= 0) & (place < size_as(place.builder(), size, place.dtype()));
      weight = weight ? select(is_inside, weight, 0) : cast_to(is_inside, place.dtype());
    }
    return Tap{nearest_index(place, size), weight};
  };
  if (mode == "nearest") return {tap(round(pixel), {})};
  const Expr base = floor(pixel);
  const Expr fraction = pixel - base;
  if (mode == "linear") return {tap(base, 1 - fraction), tap(base + 1, fraction)};
  return map(iota(-1, 3), [&](int64_t offset) { return tap(base + offset, cubic_weight(fraction - offset, -0.75)); });
}

/// The terms of the samples of `x`, with the channels last. `image` says which of the batch each sample reads.
Exprs weighted_elements(const Expr& x, const Expr& image, const std::vector<Taps>& axes) {
  Taps taps{{cast_to(image, DType::Int32), {}}};
  Dim pixels = x.dim(0);
  for (int64_t axis = 2; const Taps& on_axis : axes) {
    pixels = pixels * x.dim(axis);
    const Expr size = size_as(x.builder(), x.dim(axis++), DType::Int32);
    Taps finer;
    for (const Tap& coarse : taps) {
      const Expr first = coarse.index * size;
      for (const Tap& fine : on_axis) finer.push_back({first + fine.index, times(coarse.weight, fine.weight)});
    }
    taps = finer;
  }
  const Expr rows = reshaped(moved_axis(x, 1, -1), {pixels, x.dim(1)});
  return map(taps, [&](const Tap& tap) {
    const Expr elements = gathered(rows, tap.index, 0);
    return tap.weight ? elements * unsqueezed(cast_to(tap.weight, x.dtype()), {-1}) : elements;
  });
}

Expr combined(const OpDef& combine, const Exprs& terms) {
  return std::accumulate(terms.begin() + 1, terms.end(), terms[0],
                         [&](const Expr& a, const Expr& b) { return combine(a, b); });
}

Shape resampled_shape(const Op& op) {
  require(op.rank() >= 3, "needs a batch, a channel and a spatial axis, not {}", op.type());
  require(is_float(op.dtype("coordinates")), "coordinates must be floats, not {}", op.type("coordinates"));
  expect_shape(op, "coordinates", joined(joined({op.shape()[0]}, unknown_shape(op.rank() - 2)), {op.rank() - 2}));
  return joined(sublist(op.shape(), 0, 2), sublist(op.shape("coordinates"), 1, -1));
}

Expr resample_by_gathers(Rewriter& op) {
  const Expr grid = cast_to(op["coordinates"], coordinate_type(op->dtype("coordinates")));
  const bool align_corners = op->flag("align_corners");
  const Exprs pixels = map(iota(2, op->rank()), [&](int64_t axis) {
    const Expr size = size_as(op, op->shape()[axis], grid.dtype());
    const Expr from_start = gathered(grid, op->rank() - 1 - axis, -1) + 1;
    return align_corners ? from_start * 0.5 * (size - 1) : (from_start * size - 1) * 0.5;
  });
  const Expr x = is_float(op->dtype()) ? op["x"] : cast_to(op["x"], grid.dtype());
  return cast_to(sampled(x, pixels, op->text("mode"), op->text("padding_mode"), align_corners), op->dtype());
}

Shape aligned_shape(const Op& op) {
  expect_rank(op, "x", 4);
  expect_shape(op, "rois", {Dim::unknown(), 4});
  expect_shape(op, "batch_indices", {op.shape("rois")[0]});
  const int64_t ratio = op.integer("sampling_ratio");
  require(ratio >= 0 && ratio <= largest_dim, "sampling_ratio cannot be {}", ratio);
  return {op.shape("rois")[0], op.shape()[1], op.integer("output_height"), op.integer("output_width")};
}

/// The bins of each region along one axis. Its values broadcast to [regions, rows, columns, samples].
struct Bins {
  Bins(Rewriter& op, int64_t axis) : size(op->shape()[axis]) {
    const Expr corners = cast_to(op["rois"], coordinate_type(op->dtype())) * op->real("spatial_scale");
    const auto edge = [&](int64_t column) {
      return along(gathered(corners, column, 1) - (op->flag("aligned") ? 0.5 : 0), 0, 4);
    };
    const int64_t count = op->integer(axis == 2 ? "output_height" : "output_width");
    const Expr begin = edge(3 - axis);
    const Expr extent = edge(5 - axis) - begin;
    width = (op->flag("aligned") ? extent : maximum(extent, 1)) / count;
    start = begin + along(positions_as(op, count, width.dtype()), axis - 1, 4) * width;
    const int64_t ratio = op->integer("sampling_ratio");
    samples = ratio > 0 ? op.scalar(static_cast<double>(ratio), width.dtype()) : maximum(ceil(width), 0);
  }

  /// A sample within a pixel of the image reads its border.
  Taps taps(const Expr& sample, const Expr& weight) const {
    const Expr pixel = start + (sample + 0.5) * width / maximum(samples, 1);
    const Expr limit = size_as(pixel.builder(), size, pixel.dtype());
    const Expr share = times(cast_to((pixel >= -1) & (pixel <= limit), pixel.dtype()), weight);
    return map(taps_on_axis(clip(pixel, 0, limit - 1), size, "linear", "border", false),
               [&](const Tap& tap) { return Tap{tap.index, tap.weight * share}; });
  }

  Dim size;
  Expr start;
  Expr width;
  Expr samples;
};

/// Every bin takes as many samples as the largest needs. The spare ones repeat its last, and add nothing to a mean.
Expr roi_align_by_gathers(Rewriter& op) {
  const Bins rows(op, 2);
  const Bins columns(op, 3);
  const bool averages = op->text("mode") == "avg";
  const Expr count = rows.samples * columns.samples;
  const Expr slot = cast_to(positions_below(maximum(count.rank() > 0 ? reduce_max(count) : count, 1)), count.dtype());
  const Expr sample = minimum(slot, count - 1);
  const Expr row = floor((sample + 0.5) / maximum(columns.samples, 1));
  const Expr weight =
      averages ? cast_to(slot < count, count.dtype()) / maximum(count, 1) : cast_to(count > 0, count.dtype());
  const Exprs terms = weighted_elements(op["x"], along(op["batch_indices"], 0, 4),
                                        {rows.taps(row, weight), columns.taps(sample - row * columns.samples, {})});
  // ONNX's maximum is of the weighted elements, not of the samples.
  return moved_axis(reduced(averages ? reduce_sum : reduce_max, combined(averages ? add : maximum, terms), {3}, false),
                    -1, 1);
}

}  // namespace

Expr sampled(const Expr& x, const Exprs& pixels, std::string_view mode, std::string_view padding_mode,
             bool align_corners) {
  const std::vector<Taps> axes = map(iota(2, x.rank()), [&](int64_t axis) {
    return taps_on_axis(pixels[axis - 2], x.dim(axis), mode, padding_mode, align_corners);
  });
  const Expr image = along(positions(x.builder(), x.dim(0)), 0, pixels[0].rank());
  return moved_axis(combined(add, weighted_elements(x, image, axes)), -1, 1);
}

Expr cubic_weight(const Expr& distance, double a) {
  const Expr d = minimum(abs(distance), 2);
  return select(d <= 1, (d * (a + 2) - (a + 3)) * d * d + 1, (((d - 5) * d + 8) * d - 4) * a);
}

const OpDef resample{
    .name = "resample",
    .operands = {data("x"), any("coordinates")},
    .attributes = {choice("mode", {"linear", "nearest", "cubic"}),
                   choice("padding_mode", {"zeros", "border", "reflection"}),
                   {"align_corners", false}},
    .infer = shaped(resampled_shape),
    .decompose = resample_by_gathers,
};

const OpDef roi_align{
    .name = "roi_align",
    .operands = {data("x"), data("rois"), indices("batch_indices")},
    .attributes = {{"output_height", 1},
                   {"output_width", 1},
                   {"spatial_scale", 1.0},
                   {"sampling_ratio", 0},
                   choice("mode", {"avg", "max"}),
                   {"aligned", true}},
    .accepts = Accepts::Floats,
    .infer = shaped(aligned_shape),
    .decompose = roi_align_by_gathers,
};

void add_sampling_ops(OpTable& table) { table.add("sampling", {resample, roi_align}); }

}  // namespace graphmill::ops
