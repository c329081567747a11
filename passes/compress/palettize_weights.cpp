#include <set>

#include "ir/fold.h"
#include "ops/arithmetic.h"
#include "ops/reduction.h"
#include "passes/compress/kmeans.h"
#include "passes/compress/palette.h"
#include "passes/compress/store.h"
#include "passes/compress/vector_palette.h"
#include "pipeline/pass.h"
#include "support/parallel.h"
#include "tensor/deferred.h"
#include "tensor/strided.h"

namespace graphmill::compression {
namespace {

constexpr std::array index_types{DType::UInt1, DType::UInt2, DType::UInt3, DType::UInt4, DType::UInt6, DType::UInt8};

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

Palette palette_of(const Constant& weight, bool is_pruned, const Settings& options) {
  const std::string& mode = options.text("mode");
  const int64_t entries = 1 << options.integer("nbits");
  if (Palette exact = distinct_values(weight, entries); !exact.empty() || mode == "unique") return exact;
  Histogram histogram = histogram_of(weight);
  if (is_pruned) std::erase_if(histogram, [](const Bin& bin) { return bin.value == 0; });
  if (histogram.empty()) return {};
  if (mode == "kmeans") return kmeans(histogram, entries);
  return map(iota(0, entries), [&](int64_t i) {
    return std::lerp(histogram.front().value, histogram.back().value,
                     static_cast<double>(i) / static_cast<double>(entries - 1));
  });
}

std::vector<Palette> palettes_of(const Weight& weight, int64_t groups, const Settings& options) {
  if (groups == 1) return {palette_of(weight.values, weight.mask.has_value(), options)};
  Ints channels_first = iota(0, weight.values.rank());
  std::swap(channels_first[0], channels_first[weight.output_axis]);
  const Constant rows = weight.output_axis == 0 ? weight.values : transposed(weight.values.load(), channels_first);
  const int64_t size = rows.size() / groups;
  std::vector<Palette> palettes(groups);
  parallel_for(groups, [&](int64_t i) {
    palettes[i] = palette_of(rows.read(i * size, size), weight.mask.has_value(), options);
  });
  return palettes;
}

/// The root mean square of each output channel. That of a dead one is still a number that its type can hold.
Tensor channel_scales(const Weight& weight) {
  Ints others = iota(0, weight.values.rank());
  others.erase(others.begin() + weight.output_axis);
  const Tensor values = weight.values.load().cast(DType::Float32);
  const Tensor sums = compute(ops::reduce_sum, {compute(ops::mul, {Constant(values), Constant(values)})[0], others})[0];
  const auto count = static_cast<float>(values.size()) / static_cast<float>(sums.size());
  return Tensor::vector(map(sums.data<float>(), [&](float sum) { return std::max(std::sqrt(sum / count), 0x1p-20F); }));
}

DType index_type_for(int64_t entries) {
  return *std::ranges::find_if(index_types, [&](DType type) { return 1 << bit_width(type) >= entries; });
}

std::vector<Encoding> palette_encodings(const Weight& weight, const Settings& options) {
  const int64_t channels = weight.values.shape()[weight.output_axis];
  const int64_t entries = 1 << options.integer("nbits");
  if (const int64_t length = options.integer("cluster_dim"); length > 1 && channels % length == 0) {
    const Statistics& found = weight.values.statistics();
    if (found.has_nan || std::isinf(found.max - found.min)) return {};
    return {vector_palette(weight, length, entries, index_type_for(entries))};
  }
  std::optional<Tensor> scales;
  Weight normalised = weight;
  if (options.flag("enable_per_channel_scale")) {
    scales = channel_scales(weight);
    const auto inverses = Tensor::vector(map(scales->data<float>(), [](float scale) { return 1 / scale; }));
    normalised.values = deferred::scaled(weight.values, weight.output_axis, inverses);
  }
  const int64_t group = options.integer("group_size");
  const bool is_grouped = options.text("granularity") == "per_grouped_channel" && channels % group == 0;
  const std::vector<Palette> palettes = palettes_of(normalised, is_grouped ? channels / group : 1, options);
  if (std::ranges::any_of(palettes, &Palette::empty)) return {};
  const auto encoding = [&](DType type) {
    return palette_encoding(weight, palettes, type, scales, options.text("lut_dtype") == "int8");
  };
  if (options.text("mode") != "unique") return {encoding(index_type_for(entries))};
  // A lossless palette may as well have wider indices, where the target lacks the narrowest.
  std::vector<Encoding> encodings;
  for (const DType type : index_types) {
    if (type >= index_type_for(std::ranges::max(map(palettes, std::ranges::ssize))))
      encodings.emplace_back(encoding(type)).rounder = {};
  }
  return encodings;
}

}  // namespace

std::vector<Setting> palettiser_options() {
  return {
      {"mode", "kmeans", "unique takes only weights that have few values already", {"kmeans", "uniform", "unique"}},
      {"nbits", 8, "A table has 2 to this power values; indices of 5 and 7 bits are stored in 6 and 8"},
      {"granularity", "per_tensor", "What shares a table", {"per_tensor", "per_grouped_channel"}},
      {"group_size", 32, "The output channels in a group; a weight that it does not divide gets one table"},
      {"enable_per_channel_scale", false, "Scale the table to the size of each output channel"},
      {"lut_dtype", "float", "int8 stores the table as integers, with a scale", {"float", "int8"}},
      {"cluster_dim", 1,
       "Each entry is a vector for this many output channels; a weight that it does not divide gets single values"},
      {"joint_compression", false, "Take pruned weights too, and keep them sparse"},
  };
}

Compressor palettiser(const Settings& options, const Log& log) {
  if (options.integer("nbits") < 1 || options.integer("nbits") > 8) fail_usage("nbits must be from 1 to 8");
  for (const char* name : {"group_size", "cluster_dim"}) {
    if (options.integer(name) < 1) fail_usage("{} must be at least 1", name);
  }
  const bool is_plain = !options.flag("enable_per_channel_scale") && options.text("lut_dtype") == "float";
  if (!is_plain && options.text("mode") == "unique") fail_usage("a table with scales is not lossless; use mode=kmeans");
  const bool suits_vectors = is_plain && options.text("mode") == "kmeans" &&
                             options.text("granularity") == "per_tensor" && !options.flag("joint_compression");
  if (options.integer("cluster_dim") > 1 && !suits_vectors)
    fail_usage(
        "cluster_dim needs one k-means table of floats for each weight; leave the options other than nbits at their "
        "defaults");
  if (const int64_t bits = options.integer("nbits"); (bits == 5 || bits == 7) && options.text("mode") != "unique") {
    log.warn("indices of {0} bits are stored in {1}, so palette{0} is as large as palette{1}, which is more accurate",
             bits, bits + 1);
  }
  return [options](const Weight& weight) { return palette_encodings(weight, options); };
}

}  // namespace graphmill::compression

namespace graphmill::passes {

Pass palettize_weights() {
  return compression::compression_pass("palettize_weights", "Stores weights as indices into a table of a few values",
                                       compression::palettiser_options(), compression::palettiser);
}

}  // namespace graphmill::passes
