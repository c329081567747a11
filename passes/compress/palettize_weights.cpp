#include <set>

#include "ops/coreml.h"
#include "passes/compress/grid.h"
#include "passes/compress/kmeans.h"
#include "passes/compress/weights.h"
#include "pipeline/pass.h"
#include "support/parallel.h"
#include "tensor/deferred.h"

namespace graphmill::passes {
namespace {

using namespace compression;

constexpr std::array index_types{DType::UInt1, DType::UInt2, DType::UInt3, DType::UInt4, DType::UInt6, DType::UInt8};

/// Values in rising order; none, for a weight that cannot have a palette.
using Palette = std::vector<double>;

/// It gives up at the first value too many, so an ordinary weight is hardly read.
Palette distinct_values(const Constant& weight, std::size_t most) {
  std::set<double> found;
  for (int64_t first = 0, count = 512; first < weight.size(); first += count, count = weight.source().chunk_size()) {
    for (const float value : weight.read(first, std::min(count, weight.size() - first)).values<float>()) {
      if (!std::isfinite(value) || (found.insert(value).second && found.size() > most)) return {};
    }
  }
  return {found.begin(), found.end()};
}

Palette palette_of(const Constant& weight, const Settings& options) {
  const std::string& mode = options.text("mode");
  const int64_t entries = 1 << options.integer("nbits");
  if (Palette exact = distinct_values(weight, entries); !exact.empty() || mode == "unique") return exact;
  const Histogram histogram = histogram_of(weight);
  if (histogram.empty()) return {};
  if (mode == "kmeans") return kmeans(histogram, entries);
  return map(iota(0, entries), [&](int64_t i) {
    return std::lerp(histogram.front().value, histogram.back().value,
                     static_cast<double>(i) / static_cast<double>(entries - 1));
  });
}

std::vector<Palette> palettes_of(const Weight& weight, int64_t groups, const Settings& options) {
  if (groups == 1) return {palette_of(weight.values, options)};
  Ints channels_first = iota(0, weight.values.rank());
  std::swap(channels_first[0], channels_first[weight.output_axis]);
  const Constant rows = weight.output_axis == 0 ? weight.values : transposed(weight.values.load(), channels_first);
  const int64_t size = rows.size() / groups;
  std::vector<Palette> palettes(groups);
  parallel_for(groups, [&](int64_t i) { palettes[i] = palette_of(rows.read(i * size, size), options); });
  return palettes;
}

/// The nearest entry of the table as it is stored.
Constant indices_into(const Tensor& table, const Constant& weight, const Grid& grid, DType dtype) {
  const int64_t entries = table.size() / grid.groups;
  std::vector<double> borders = table.values<double>();  // each between an entry and the one before
  std::adjacent_difference(borders.begin(), borders.end(), borders.begin(),
                           [](double a, double b) { return (a + b) / 2; });
  return deferred::encoded(weight, dtype, [=](int64_t first, const Tensor& chunk, std::byte* out) {
    const Tensor floats = chunk.cast(DType::Float32);
    const float* values = floats.data<float>().data();
    const int64_t base = grid.parameters_of(first, chunk.size()).first;
    grid.for_each_run(first, chunk.size(), [&](const Grid::Run& run) {
      const double* border = &borders[(base + run.parameter) * entries];
      for (int64_t i = run.offset; i < run.offset + run.length; ++i) {
        int64_t index = 0;
        for (int64_t step = entries / 2; step > 0; step /= 2) index += step * int64_t{values[i] > border[index + step]};
        out[i] = static_cast<std::byte>(index);
      }
    });
  });
}

WeightEncoding palettised(const Weight& weight, const std::vector<Palette>& palettes, DType index_type) {
  const int64_t entries = 1 << bit_width(index_type);
  std::vector<double> values;
  for (Palette palette : palettes) {
    palette.resize(entries, palette.back());
    values.insert(values.end(), palette.begin(), palette.end());
  }
  const Ints& shape = weight.values.shape();
  Ints groups(shape.size(), 1);
  groups[weight.output_axis] = std::ssize(palettes);
  const Tensor table = Tensor::of(joined(groups, {entries, 1}), values).cast(weight.values.dtype());
  const Grid grid = Grid::channels(shape, weight.output_axis, shape[weight.output_axis] / std::ssize(palettes));
  return {ops::coreml::lut_to_dense, {indices_into(table, weight.values, grid, index_type), table}};
}

Compressor palettiser(const Settings& options, const Log& log) {
  if (options.integer("nbits") < 1 || options.integer("nbits") > 8) fail_usage("nbits must be from 1 to 8");
  if (options.integer("group_size") < 1) fail_usage("group_size must be at least 1");
  if (const int64_t bits = options.integer("nbits"); (bits == 5 || bits == 7) && options.text("mode") != "unique") {
    log.warn("indices of {0} bits are stored in {1}, so palette{0} is as large as palette{1}, which is more accurate",
             bits, bits + 1);
  }
  return [&options](const Weight& weight) {
    const int64_t channels = weight.values.shape()[weight.output_axis];
    const int64_t group = options.integer("group_size");
    const bool is_grouped = options.text("granularity") == "per_grouped_channel" && channels % group == 0;
    const std::vector<Palette> palettes = palettes_of(weight, is_grouped ? channels / group : 1, options);
    std::vector<WeightEncoding> encodings;
    if (std::ranges::any_of(palettes, &Palette::empty)) return encodings;
    // A lossless palette may as well have wider indices, where the target lacks the narrowest.
    const bool is_lossless = options.text("mode") == "unique";
    const int64_t needed =
        is_lossless ? std::ranges::max(map(palettes, std::ranges::ssize)) : 1 << options.integer("nbits");
    for (const DType type : index_types) {
      if (1 << bit_width(type) >= needed && (is_lossless || encodings.empty()))
        encodings.push_back(palettised(weight, palettes, type));
    }
    return encodings;
  };
}

}  // namespace

Pass palettize_weights() {
  return compression_pass(
      "palettize_weights", "Stores weights as indices into a table of a few values",
      {
          {"mode", "kmeans", "unique takes only weights that have few values already", {"kmeans", "uniform", "unique"}},
          {"nbits", 8, "A table has 2 to this power values; indices of 5 and 7 bits are stored in 6 and 8"},
          {"granularity", "per_tensor", "What shares a table", {"per_tensor", "per_grouped_channel"}},
          {"group_size", 32, "The output channels in a group; a weight that it does not divide gets one table"},
      },
      palettiser);
}

}  // namespace graphmill::passes
