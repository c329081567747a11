#include <bit>

#include "import/layers.h"
#include "import/layouts.h"
#include "ops/coordinates.h"
#include "ops/reduction.h"
#include "ops/resize.h"
#include "ops/sampling.h"

// TensorFlow rounds otherwise than the IR's `resize` does. It multiplies by the ratio of the sizes, which can decide
// between two nearest pixels, and it looks the weights of a cubic up in a table. Where that shows, we spell it out.
namespace graphmill::layers {
namespace {

constexpr DType real = DType::Float32;
constexpr double cubic_table_size = 1024;

double cubic_coefficient(Alignment alignment) { return alignment == Alignment::Centres ? -0.5 : -0.75; }

Attributes sampling(Filter filter, Alignment alignment) {
  const bool by_centres = alignment == Alignment::Centres;
  const Attributes places{{"coordinate_transformation_mode", by_centres                        ? "half_pixel"
                                                             : alignment == Alignment::Corners ? "align_corners"
                                                                                               : "asymmetric"}};
  if (filter == Filter::Bilinear) return joined(places, {{"mode", "linear"}});
  if (filter == Filter::Nearest)
    return joined(places, {{"nearest_mode", alignment == Alignment::Origin ? "floor" : "round_prefer_ceil"}});
  return joined(places,
                {{"mode", "cubic"}, {"cubic_coeff_a", cubic_coefficient(alignment)}, {"exclude_outside", by_centres}});
}

std::optional<int64_t> whole_factor(const Dim& from, const Dim& to) {
  const Dim factor = from == 0 ? Dim::unknown() : to / from;
  const bool is_whole = factor.is_constant() && factor.value() >= 1 && factor * from == to;
  return is_whole ? std::optional(factor.value()) : std::nullopt;
}

/// Whether `resize` is sure to read the pixels of one axis as TensorFlow does.
bool agrees(Filter filter, Alignment alignment, const Dim& from, const Dim& to) {
  const std::optional<int64_t> factor = alignment == Alignment::Corners ? std::nullopt : whole_factor(from, to);
  if (filter == Filter::Bilinear || from == to) return true;
  if (filter == Filter::Bicubic)
    return factor && *factor < cubic_table_size && std::has_single_bit<std::uint64_t>(*factor);
  if (!from.is_constant() || !to.is_constant()) return factor.has_value();
  constexpr int64_t most_pixels = 1 << 20;
  if (from.value() < 1 || to.value() < 1 || to.value() > most_pixels) return true;  // `resize` says what is wrong
  const auto n = static_cast<float>(from.value());
  const auto m = static_cast<float>(to.value());
  return std::ranges::all_of(iota(0, to.value()), [&](int64_t pixel) {
    const float place = static_cast<float>(pixel) + (alignment == Alignment::Centres ? 0.5F : 0);
    if (alignment != Alignment::Corners) return std::floor(place * (n / m)) == std::floor(place / (m / n));
    return m == 1 || std::round(place * ((n - 1) / (m - 1))) == std::round(place * (n - 1) / (m - 1));
  });
}

Expr resized_axis(const Expr& x, int64_t axis, const Expr& size, Filter filter, Alignment alignment) {
  const Expr from = size_as(x.builder(), x.dim(axis), real);
  const Expr to = cast_to(size, real);
  const Expr ratio = alignment == Alignment::Corners ? (from - 1) / ops::maximum(to - 1, 1) : from / to;
  const Expr pixels = cast_to(positions_below(size), real);
  const Expr scaled = (alignment == Alignment::Centres ? pixels + 0.5 : pixels) * ratio;
  const auto read = [&](const Expr& place) { return gathered(x, nearest_index(place, x.dim(axis)), axis); };
  if (filter == Filter::Nearest) return read(ops::floor(alignment == Alignment::Corners ? scaled + 0.5 : scaled));

  const Expr places = alignment == Alignment::Centres ? scaled - 0.5 : scaled;
  const Expr base = ops::floor(places);
  const Expr offset = ops::round((places - base) * cubic_table_size) / cubic_table_size;
  const Ints taps = iota(-1, 3);
  const Exprs weights = map(taps, [&](int64_t tap) {
    const Expr weight = ops::cubic_weight(offset - tap, cubic_coefficient(alignment));
    return alignment == Alignment::Centres ? ops::select((base + tap >= 0) & (base + tap < from), weight, 0) : weight;
  });
  const Expr total = reduced(ops::reduce_sum, stacked(weights, 0), {0}, false);
  Expr y;
  for (std::size_t i = 0; i < taps.size(); ++i)
    y = affine(read(base + taps[i]), along(cast_to(weights[i] / total, x.dtype()), axis, x.rank()), y);
  return y;
}

Expr resized(Expr x, const Expr& sizes, Filter filter, Alignment alignment) {
  const Ints axes = iota(2, x.rank());
  const Expr wanted = reshaped(cast_to(sizes, DType::Int64), {std::ssize(axes)});
  const Shape to = wanted->elements();
  if (!std::ranges::all_of(axes, [&](int64_t axis) { return agrees(filter, alignment, x.dim(axis), to[axis - 2]); })) {
    for (const int64_t axis : axes) x = resized_axis(x, axis, gathered(wanted, axis - 2, 0), filter, alignment);
    return x;
  }
  const Attributes attributes = joined(sampling(filter, alignment), {{"axes", axes}});
  // With constant factors, nothing has to compute the sizes.
  const Ints factors = map(axes, [&](int64_t axis) { return whole_factor(x.dim(axis), to[axis - 2]).value_or(0); });
  if (is_fixed(to) || contains(factors, 0)) return ops::resize({x, {}, wanted}, attributes);
  return ops::resize({x, Tensor::vector(factors).cast(real)}, attributes);
}

}  // namespace

Expr resize(const Expr& x, const Expr& sizes, Filter filter, Alignment alignment, Channels channels) {
  const auto layer = [&](const Expr& image) { return resized(image, sizes, filter, alignment); };
  const Expr image = x.type().has_rank() ? x : with_rank(x, 4);
  return channels == Channels::Last ? with_channels_last(image, layer) : layer(image);
}

}  // namespace graphmill::layers
