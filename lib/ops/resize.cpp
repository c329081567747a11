#include "ops/resize.h"

#include <cmath>

#include "ops/coordinates.h"
#include "ops/define.h"
#include "ops/linear.h"
#include "ops/reduction.h"
#include "ops/sampling.h"
#include "ops/shaping.h"
#include "support/numbers.h"

// Sizes and coordinates are worked out in float32 and in onnxruntime's order of steps, since a rounding error decides
// which element is the nearest.
namespace graphmill::ops {
namespace {

constexpr DType real = DType::Float32;

Ints listed_axes(const Op& op) {
  return op.ints("axes").empty() ? iota(0, op.rank()) : normal_axes(op.ints("axes"), op.rank());
}

/// Where an axis is in `scales`, `sizes` and each half of `roi`.
int64_t entry_of(const Op& op, int64_t axis) {
  const Ints axes = listed_axes(op);
  return std::ranges::find(axes, axis) - axes.begin();
}

const std::string& transformation(const Op& op) { return op.text("coordinate_transformation_mode"); }
bool crops(const Op& op) { return transformation(op) == "tf_crop_and_resize"; }
bool stretches(const Op& op) { return op.has("sizes") && op.text("keep_aspect_ratio_policy") == "stretch"; }
bool fits_inside(const Op& op) { return op.text("keep_aspect_ratio_policy") == "not_larger"; }

std::optional<double> size_ratio(const Op& op, int64_t axis) {
  const Dim& from = op.shape()[axis];
  const Dim to = op.elements("sizes")[entry_of(op, axis)];
  if (from == to) return 1;
  if (from.is_constant() && to.is_constant()) return static_cast<float>(to.value()) / static_cast<float>(from.value());
  const Dim times = to / from;
  return times.is_constant() && times * from == to ? std::optional<double>(times.value()) : std::nullopt;
}

/// `size` times `scale`, rounded down.
Dim scaled_size(const Dim& size, double scale) {
  if (size.is_constant()) return truncated(static_cast<float>(scale) * static_cast<float>(size.value()));
  constexpr int64_t unit = 256;  // with a finer scale, the product may round
  return scale * unit == std::floor(scale * unit) ? size * static_cast<int64_t>(scale * unit) / unit : Dim::unknown();
}

Dim resized_size(const Op& op, int64_t axis) {
  if (stretches(op)) return op.elements("sizes")[entry_of(op, axis)];
  const Dim& size = op.shape()[axis];
  const std::optional<double> scale = resize_scale(op, axis);
  if (!scale) return Dim::unknown();
  require(*scale > 0 && *scale <= largest_dim, "cannot scale axis {} by {}", axis, *scale);
  if (op.has("scales") || *scale == 1) return scaled_size(size, *scale);
  return size.is_constant() ? truncated(std::round(static_cast<float>(*scale) * static_cast<float>(size.value())))
                            : Dim::unknown();
}

Shape resized_shape(const Op& op) {
  require(op.has("scales") != op.has("sizes"), "needs either scales or sizes");
  require(op.has("roi") || !crops(op), "needs a roi to crop to");
  const Ints axes = listed_axes(op);
  expect_shape(op, "scales", {std::ssize(axes)});
  expect_shape(op, "sizes", {std::ssize(axes)});
  if (crops(op)) expect_shape(op, "roi", {2 * std::ssize(axes)});
  Shape sizes = op.shape();
  for (const int64_t axis : axes) sizes[axis] = resized_size(op, axis);
  return sizes;
}

Expr entry(Rewriter& op, std::string_view operand, int64_t position) {
  return cast_to(gathered(op[operand], position, 0), real);
}

Expr scale_value(Rewriter& op, int64_t axis) {
  if (const std::optional<double> scale = resize_scale(*op, axis)) return op.scalar(*scale, real);
  if (op->has("scales")) return entry(op, "scales", entry_of(*op, axis));
  const Expr from = cast_to(shape_value(op, picked(op->shape(), listed_axes(*op))), real);
  const Expr ratios = cast_to(op["sizes"], real) / from;
  if (stretches(*op)) return gathered(ratios, entry_of(*op, axis), 0);
  return (fits_inside(*op) ? reduce_min : reduce_max)(ratios);
}

/// One axis of a resize. The sizes and the scale are float scalars.
struct Stretch {
  Stretch(Rewriter& op, int64_t resized_axis)
      : axis(resized_axis), from(size_as(op, op->shape()[axis], real)), scale(scale_value(op, axis)) {
    const Dim size = op->result().shape()[axis];
    Expr count;
    if (size.is_global()) {
      count = size_value(op, size);
    } else if (stretches(*op)) {
      count = gathered(op["sizes"], entry_of(*op, axis), 0);
    } else {
      count = floor(op->has("scales") ? scale * from : scale * from + 0.5);
    }
    to = cast_to(count, real);
    places = source_places(op, cast_to(positions_below(count), real));
  }

  Expr source_places(Rewriter& op, const Expr& x) const {
    const std::string& mode = transformation(*op);
    if (mode == "asymmetric") return x / scale;
    if (mode == "tf_half_pixel_for_nn") return (x + 0.5) / scale;
    if (mode == "half_pixel") return (x + 0.5) / scale - 0.5;
    if (mode == "pytorch_half_pixel") return select(to > 1, (x + 0.5) / scale - 0.5, 0);
    if (mode == "half_pixel_symmetric") return from / 2 * (1 - to / (scale * from)) + (x + 0.5) / scale - 0.5;
    if (mode == "align_corners") return x * (from - 1) / maximum(to - 1, 1);
    const Expr begin = entry(op, "roi", entry_of(*op, axis));
    const Expr end = entry(op, "roi", entry_of(*op, axis) + std::ssize(listed_axes(*op)));
    return select(to > 1, begin * (from - 1) + x * (end - begin) * (from - 1) / maximum(to - 1, 1),
                  (begin + end) * 0.5 * (from - 1));
  }

  Expr is_inside(const Expr& place) const { return (place >= 0) & (place <= from - 1); }
  Expr read(const Expr& x, const Expr& place) const { return gathered(x, nearest_index(place, x.dim(axis)), axis); }

  int64_t axis;
  Expr from;
  Expr scale;
  Expr to;
  Expr places;  // for each element of the result, where it lies in the source
};

Expr rounded(const Expr& place, std::string_view mode) {
  if (mode == "round_prefer_floor") return ceil(place - 0.5);
  if (mode == "round_prefer_ceil") return floor(place + 0.5);
  return mode == "floor" ? floor(place) : ceil(place);
}

int64_t filter_radius(const Op& op) { return op.text("mode") == "cubic" ? 2 : 1; }

Expr filter_weight(const Op& op, const Stretch& stretch, const Expr& source, const Expr& distance) {
  const Expr weight =
      op.text("mode") == "cubic" ? cubic_weight(distance, op.real("cubic_coeff_a")) : maximum(1 - abs(distance), 0);
  return op.flag("exclude_outside") ? select(stretch.is_inside(source), weight, 0) : weight;
}

/// Blends the two or four elements around each place.
Expr interpolated(const Op& op, const Stretch& stretch, const Expr& x) {
  const Expr base = floor(stretch.places);
  const Exprs sources = map(iota(1 - filter_radius(op), 1 + filter_radius(op)),
                            [&](int64_t offset) { return offset == 0 ? base : base + offset; });
  Exprs weights = map(sources, [&](const Expr& at) { return filter_weight(op, stretch, at, at - stretch.places); });
  if (op.flag("exclude_outside")) {
    const Expr total = reduced(reduce_sum, stacked(weights, 0), {0}, false);
    for (Expr& weight : weights) weight = weight / total;
  }
  Expr result;
  for (std::size_t i = 0; i < sources.size(); ++i) {
    const Expr weight = along(cast_to(weights[i], x.dtype()), stretch.axis, x.rank());
    result = affine(stretch.read(x, sources[i]), weight, result);
  }
  return result;
}

/// The filter widens as the axis shrinks, so all the weights make one matrix.
Expr antialiased(const Op& op, const Stretch& stretch, const Expr& x) {
  const Expr narrowing = minimum(stretch.scale, 1);
  const Expr margin = ceil(filter_radius(op) / narrowing);
  const Expr sources = cast_to(positions_below(stretch.from + margin * 2), real) - margin;
  const Expr column = unsqueezed(sources, {1});
  const Expr weights = filter_weight(op, stretch, column, (column - stretch.places) * narrowing);
  const Expr matrix = cast_to(weights / reduced(reduce_sum, weights, {0}), x.dtype());
  return moved_axis(matmul(moved_axis(stretch.read(x, sources), stretch.axis, -1), matrix), -1, stretch.axis);
}

Expr resize_by_gathers(Rewriter& op) {
  const bool is_nearest = op->text("mode") == "nearest";
  const bool blends_integers = !is_nearest && !is_float(op->dtype());
  Expr x = blends_integers ? cast_to(op["x"], real) : op["x"];
  Expr is_inside;
  for (const int64_t axis : resized_axes(*op)) {
    const Stretch stretch(op, axis);
    if (is_nearest) {
      x = stretch.read(x, rounded(stretch.places, op->text("nearest_mode")));
    } else {
      x = (op->flag("antialias") ? antialiased : interpolated)(*op, stretch, x);
    }
    if (!crops(*op)) continue;
    const Expr on_axis = along(stretch.is_inside(stretch.places), axis, x.rank());
    is_inside = is_inside ? is_inside & on_axis : on_axis;
  }
  if (is_inside) x = select(is_inside, x, op->real("extrapolation_value"));
  return blends_integers ? cast({round(x)}, {{"dtype", op->dtype()}, {"saturate", true}}) : x;
}

}  // namespace

Ints resized_axes(const Op& op) {
  Ints axes = listed_axes(op);
  const auto is_whole = [&, count = std::ssize(axes)](int64_t position) {
    return op.is_constant("roi") && op.reals("roi")[position] == 0 && op.reals("roi")[position + count] == 1;
  };
  std::erase_if(
      axes, [&](int64_t axis) { return resize_scale(op, axis) == 1 && (!crops(op) || is_whole(entry_of(op, axis))); });
  std::ranges::sort(axes);
  return axes;
}

std::optional<double> resize_scale(const Op& op, int64_t axis) {
  const Ints axes = listed_axes(op);
  if (!contains(axes, axis)) return 1;
  if (op.has("scales"))
    return op.is_constant("scales") ? std::optional(op.reals("scales")[entry_of(op, axis)]) : std::nullopt;
  if (stretches(op)) return size_ratio(op, axis);
  const auto ratios = map(axes, [&](int64_t each) { return size_ratio(op, each); });
  if (contains(ratios, std::nullopt)) return std::nullopt;
  return fits_inside(op) ? std::ranges::min(ratios) : std::ranges::max(ratios);
}

bool resizes_by_sizes(const Op& op, int64_t axis) {
  if (stretches(op)) return true;
  const std::optional<double> scale = resize_scale(op, axis);
  if (!scale) return false;
  const Dim& from = op.shape()[axis];
  if (!from.is_constant()) return *scale == std::floor(*scale);
  return *scale == static_cast<float>(resized_size(op, axis).value()) / static_cast<float>(from.value());
}

const OpDef resize{
    .name = "resize",
    .operands = {data("x"), maybe(any("scales")), maybe(indices("sizes")), maybe(any("roi"))},
    .attributes = {{"axes", Ints()},
                   choice("mode", {"nearest", "linear", "cubic"}),
                   choice("coordinate_transformation_mode",
                          {"half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric",
                           "tf_half_pixel_for_nn", "tf_crop_and_resize"}),
                   choice("nearest_mode", {"round_prefer_floor", "round_prefer_ceil", "floor", "ceil"}),
                   {"cubic_coeff_a", -0.75},
                   {"antialias", false},
                   {"exclude_outside", false},
                   {"extrapolation_value", 0.0},
                   choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"})},
    .infer = shaped(resized_shape),
    .decompose = resize_by_gathers,
};

void add_resize_ops(OpTable& table) { table.add("resize", {resize}); }

}  // namespace graphmill::ops
