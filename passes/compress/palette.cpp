#include "passes/compress/palette.h"

#include "ops/coreml.h"
#include "ops/quantisation.h"
#include "passes/compress/grid.h"
#include "passes/compress/mask.h"
#include "tensor/deferred.h"

namespace graphmill::compression {
namespace {

/// The palettes of one weight as they are stored, [groups along each axis..., entries, 1]. They may be integers or
/// floats that `scales` multiply, with one scale for all or for each group.
struct Table {
  Expr build(Builder& builder) const {
    return scales ? builder.build(ops::dequantize, {Constant(entries), Constant(*scales)}, {{"axis", axis}})
                  : builder.constant(entries);
  }
  /// What the weight's elements come to.
  Tensor values() const {
    return scales ? Decoded({.decode = [&](Builder& builder, const Constant&) { return build(builder); }}, entries)
                        .values()
                        .load()
                  : entries;
  }

  Tensor entries;
  std::optional<Tensor> scales;
  int64_t axis;
};

Table table_of(const Weight& weight, const std::vector<Palette>& palettes, DType index_type,
               const std::optional<Tensor>& channel_scales, bool has_integers) {
  const int64_t entries = 1 << bit_width(index_type);
  const int64_t groups = channel_scales ? channel_scales->size() : std::ssize(palettes);
  double peak = 0;
  for (const Palette& palette : palettes) peak = std::max({peak, -palette.front(), palette.back()});
  const DType dtype = weight.values.dtype();
  // A scale that rounded down would push the largest entry past 127.
  const double step = has_integers ? Tensor::scalar(peak / 126.5 + 0x1p-24, dtype).item<double>() : 1;
  std::vector<double> values;
  for (int64_t group = 0; group < groups; ++group) {
    Palette palette = palettes[group * std::ssize(palettes) / groups];
    palette.resize(entries, palette.back());
    for (const double value : palette) values.push_back(has_integers ? std::round(value / step) : value);
  }
  Ints shape = joined(Ints(weight.values.rank(), 1), {entries, 1});
  shape[weight.output_axis] = groups;
  Table table{.entries = Tensor::of(shape, values).cast(has_integers ? DType::Int8 : dtype, Overflow::Saturate),
              .axis = weight.output_axis};
  if (!channel_scales && !has_integers) return table;
  const std::vector<double> factors = channel_scales ? channel_scales->values<double>() : std::vector{1.0};
  table.scales =
      Tensor::vector(map(factors, [&](double factor) { return factor * step; })).cast(dtype, Overflow::Saturate);
  return table;
}

/// Finds the nearest entry of a table as it is stored.
class Nearest {
 public:
  explicit Nearest(const Tensor& table) : entries_(table.shape().end()[-2]), borders_(table.values<double>()) {
    std::adjacent_difference(borders_.begin(), borders_.end(), borders_.begin(),
                             [](double a, double b) { return (a + b) / 2; });
  }

  int64_t operator()(int64_t group, float value) const {
    const double* border = &borders_[group * entries_];
    int64_t index = 0;
    for (int64_t step = entries_ / 2; step > 0; step /= 2) index += step * int64_t{value > border[index + step]};
    return index;
  }

 private:
  int64_t entries_;
  std::vector<double> borders_;  // each between an entry and the one before
};

Constant indices_into(const Tensor& table, const Constant& weight, const Grid& grid, DType dtype) {
  return deferred::encoded(weight, dtype,
                           [=, nearest = Nearest(table)](int64_t first, const Tensor& chunk, std::byte* out) {
                             const Tensor floats = chunk.cast(DType::Float32);
                             const float* values = floats.data<float>().data();
                             const int64_t base = grid.parameters_of(first, chunk.size()).first;
                             grid.for_each_run(first, chunk.size(), [&](const Grid::Run& run) {
                               for (int64_t i = run.offset; i < run.offset + run.length; ++i)
                                 out[i] = static_cast<std::byte>(nearest(base + run.parameter, values[i]));
                             });
                           });
}

}  // namespace

Encoding palette_encoding(const Weight& weight, const std::vector<Palette>& palettes, DType index_type,
                          const std::optional<Tensor>& channel_scales, bool has_integers) {
  const Table table = table_of(weight, palettes, index_type, channel_scales, has_integers);
  const Ints& shape = weight.values.shape();
  const Grid grid = Grid::channels(shape, table.axis, shape[table.axis] / table.entries.shape()[table.axis]);
  const auto decode = [=, mask = weight.mask](Builder& builder, const Constant& indices) {
    if (!mask) return builder.build(ops::coreml::lut_to_dense, {indices, table.build(builder)});
    return builder.build(ops::coreml::sparse_lut_to_dense, {selected(indices, *mask), *mask, table.build(builder)});
  };
  const auto rounder = [=]() -> Rounder {
    const Tensor values = table.values().cast(DType::Float32);
    return [=, nearest = Nearest(values)](int64_t offset, float value) {
      const int64_t group = grid.parameter_at(offset);
      return values.data<float>()[(group << bit_width(index_type)) + nearest(group, value)];
    };
  };
  return {.encode = [=](const Constant& values) { return indices_into(table.values(), values, grid, index_type); },
          .decode = decode,
          .rounder = rounder,
          .mask = weight.mask};
}

}  // namespace graphmill::compression
