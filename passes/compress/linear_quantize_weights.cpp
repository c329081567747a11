#include "ops/coreml.h"
#include "ops/quantisation.h"
#include "passes/compress/grid.h"
#include "passes/compress/mask.h"
#include "passes/compress/store.h"
#include "pipeline/pass.h"
#include "tensor/deferred.h"
#include "tensor/vector_kernels.h"

namespace graphmill::compression {
namespace {

/// The scales of one weight: how they are shared, and how `dequantize` is told so.
struct Layout {
  Grid grid;
  Ints shape;
  Attributes attributes;
};

Layout layout_of(const Weight& weight, const Settings& options) {
  const Ints& shape = weight.values.shape();
  const std::string& granularity = options.text("granularity");
  if (granularity == "per_tensor") return {Grid::whole(shape), {}, {}};
  const int64_t block = options.integer("block_size");
  if (granularity == "per_block" && shape[weight.input_axis] % block == 0) {
    Ints blocks = shape;
    blocks[weight.input_axis] /= block;
    return {
        Grid::blocks(shape, weight.input_axis, block), blocks, {{"axis", weight.input_axis}, {"block_size", block}}};
  }
  const AxisSplit split(shape, weight.output_axis);
  const Grid grid = split.inner == 1 ? Grid{1, split.outer, split.length} : Grid::channels(shape, weight.output_axis);
  return {grid, {split.length}, {{"axis", weight.output_axis}}};
}

/// Visits the grid's runs in a chunk, with their values as floats. Those are made in pieces that stay in the cache.
template <class Visit>
void for_each_run(const Grid& grid, int64_t first, const Tensor& chunk, const Visit& visit) {
  const Tensor piece = Tensor::uninitialised(DType::Float32, {std::min<int64_t>(chunk.size(), 1 << 14)});
  const float* values = piece.data<float>().data();
  const int64_t base = grid.parameters_of(first, chunk.size()).first;
  for (int64_t done = 0; done < chunk.size(); done += piece.size()) {
    const int64_t count = std::min(piece.size(), chunk.size() - done);
    convert_elements(chunk.dtype(), chunk.bytes().data() + done * byte_width(chunk.dtype()), DType::Float32,
                     piece.bytes().data(), count);
    const int64_t skipped = grid.parameters_of(first + done, count).first - base;
    grid.for_each_run(first + done, count, [&](const Grid::Run& run) {
      visit(Grid::Run{done + run.offset, run.length, skipped + run.parameter}, values + run.offset);
    });
  }
}

/// The least and the greatest value, or 0, for each parameter.
struct Extremes {
  explicit Extremes(int64_t count) : low(count), high(count) {}
  std::vector<float> low;
  std::vector<float> high;
};

/// Nothing, if the weight holds an infinity or a NaN.
std::optional<Extremes> find_extremes(const Constant& weight, const Grid& grid) {
  Extremes all(grid.parameter_count());
  bool is_finite = true;
  std::mutex mutex;
  weight.for_each_chunk([&](int64_t first, const Tensor& chunk) {
    const auto [base, count] = grid.parameters_of(first, chunk.size());
    Extremes part(count);
    bool fits = true;
    for_each_run(grid, first, chunk, [&](const Grid::Run& run, const float* values) {
      fits &= extend_ranges(values, run.length, grid.columns > 1, &part.low[run.parameter], &part.high[run.parameter]);
    });
    const std::scoped_lock lock(mutex);
    is_finite &= fits;
    extend_ranges(part.low.data(), count, true, &all.low[base], &all.high[base]);
    extend_ranges(part.high.data(), count, true, &all.low[base], &all.high[base]);
  });
  return is_finite ? std::optional(std::move(all)) : std::nullopt;
}

/// A matrix that is the transpose of another is read as that one, which is faster.
std::optional<Extremes> find_extremes(Weight weight, const Settings& options) {
  if (!deferred::is_transposed_matrix(weight.values))
    return find_extremes(weight.values, layout_of(weight, options).grid);
  weight.values = deferred::transposed(weight.values, {1, 0});
  std::swap(weight.input_axis, weight.output_axis);
  const Layout layout = layout_of(weight, options);
  std::optional<Extremes> found = find_extremes(weight.values, layout.grid);
  if (!found || layout.shape.size() < 2) return found;
  for (std::vector<float>* side : {&found->low, &found->high})
    *side = transposed(Tensor::of(layout.shape, *side), {1, 0}).values<float>();
  return found;
}

/// The codes in use. A symmetric range leaves one out, so that it has a middle.
struct Codes {
  Codes(DType type, bool symmetric)
      : dtype(type),
        is_symmetric(symmetric),
        min(static_cast<float>(lowest(type)) + (symmetric && !is_unsigned(type) ? 1.0F : 0.0F)),
        max(static_cast<float>(highest(type)) - (symmetric && is_unsigned(type) ? 1.0F : 0.0F)) {}

  bool has_zero_point() const { return !is_symmetric || is_unsigned(dtype); }

  DType dtype;
  bool is_symmetric;
  float min;
  float max;
};

Tensor scales_for(const Extremes& extremes, const Codes& codes, DType dtype) {
  // A scale among float16's subnormals must round up, or the largest values would be cut off. Nor may the last code
  // expand to infinity.
  const bool is_half = dtype == DType::Float16;
  const float least = is_half ? 0x1.1p-25F : std::numeric_limits<float>::min();
  const float steps = codes.max - codes.min;
  const float most = static_cast<float>(highest(dtype)) * 0.999F / (codes.is_symmetric ? steps / 2 : 1);
  Tensor scales = Tensor::uninitialised(DType::Float32, {std::ssize(extremes.low)});
  float* out = scales.data<float>().data();
  for (std::size_t i = 0; i < extremes.low.size(); ++i) {
    const float below = -extremes.low[i] / steps;
    const float above = extremes.high[i] / steps;
    out[i] = std::min((codes.is_symmetric ? 2 * std::max(below, above) : below + above) + least, most);
  }
  return scales.cast(dtype);
}

Tensor zero_points_for(const Extremes& extremes, const Codes& codes, const Tensor& scales) {
  std::vector<float> points = scales.values<float>();
  for (std::size_t i = 0; i < points.size(); ++i) {
    const float steps_to_zero =
        codes.is_symmetric ? (codes.max - codes.min) / 2 : std::round(-extremes.low[i] / points[i]);
    points[i] = std::min(codes.min + steps_to_zero, codes.max);
  }
  return Tensor::vector(points).cast(codes.dtype);
}

/// It divides by the scales as they are stored, so their rounding adds no error.
Constant quantised(const Constant& weight, const Grid& grid, const Codes& codes, const Constant& scales,
                   const std::optional<Constant>& zero_points) {
  const auto encode = [=](int64_t first, const Tensor& chunk, std::byte* out) {
    const auto [base, count] = grid.parameters_of(first, chunk.size());
    const std::vector<float> scale = scales.read(base, count).values<float>();
    const auto zero = zero_points ? zero_points->read(base, count).values<float>() : std::vector<float>(count);
    for_each_run(grid, first, chunk, [&](const Grid::Run& run, const float* values) {
      quantise(values, run.length, grid.columns > 1, &scale[run.parameter], &zero[run.parameter], codes.min, codes.max,
               out + run.offset);
    });
  };
  const std::string rule =
      fmt::format("quantise {} to {} from {} to {} by {} and {}", Ints{grid.groups, grid.rows, grid.columns},
                  codes.dtype, codes.min, codes.max, deferred::fingerprint(scales.load()),
                  zero_points ? deferred::fingerprint(zero_points->load()) : "0");
  return deferred::encoded(weight, codes.dtype, encode, rule);
}

Rounder rounder_for(const Grid& grid, const Codes& codes, const Tensor& scales,
                    const std::optional<Constant>& zero_points) {
  const auto zeros = zero_points ? zero_points->load().values<float>() : std::vector<float>(scales.size());
  return [=, steps = scales.values<float>()](int64_t offset, float value) {
    const int64_t i = grid.parameter_at(offset);
    return std::clamp(std::nearbyint(value / steps[i]), codes.min - zeros[i], codes.max - zeros[i]) * steps[i];
  };
}

std::vector<Encoding> linear_encodings(const Weight& weight, const Codes& codes, const Settings& options) {
  const Layout layout = layout_of(weight, options);
  const std::optional<Extremes> extremes = find_extremes(weight, options);
  if (!extremes) return {};
  const Tensor scales = scales_for(*extremes, codes, weight.values.dtype()).reshaped(layout.shape);
  std::optional<Constant> zero_points;
  if (codes.has_zero_point()) zero_points = zero_points_for(*extremes, codes, scales).reshaped(layout.shape);
  const auto decode = [=, mask = weight.mask](Builder& builder, const Constant& data) {
    const Operand zero = zero_points ? *zero_points : Operand();
    if (!mask) return builder.build(ops::dequantize, {data, Constant(scales), zero}, layout.attributes);
    return builder.build(ops::coreml::sparse_dequantize, {selected(data, *mask), *mask, Constant(scales), zero},
                         layout.attributes);
  };
  return {{.encode = [=](const Constant& values) { return quantised(values, layout.grid, codes, scales, zero_points); },
           .decode = decode,
           .rounder = [=] { return rounder_for(layout.grid, codes, scales, zero_points); },
           .mask = weight.mask}};
}

}  // namespace

std::vector<Setting> quantiser_options() {
  return {
      {"mode", "linear_symmetric", "linear adds zero points, to use every code", {"linear_symmetric", "linear"}},
      {"dtype", "int8", "The type of the integers", {"int8", "uint8", "int4", "uint4"}},
      {"granularity", "per_channel", "What shares a scale", {"per_tensor", "per_channel", "per_block"}},
      {"block_size", 32, "The input channels in a block; a weight that it does not divide goes per channel"},
      {"joint_compression", false, "Take pruned weights too, and keep them sparse"},
  };
}

Compressor quantiser(const Settings& options, const Log&) {
  if (options.integer("block_size") < 1) fail_usage("block_size must be at least 1");
  const Codes codes(parse_dtype(options.text("dtype")), options.text("mode") == "linear_symmetric");
  return [=](const Weight& weight) { return linear_encodings(weight, codes, options); };
}

}  // namespace graphmill::compression

namespace graphmill::passes {

Pass linear_quantize_weights() {
  return compression::compression_pass("linear_quantize_weights",
                                       "Stores weights as integers of 8 or 4 bits, with scales",
                                       compression::quantiser_options(), compression::quantiser);
}

}  // namespace graphmill::passes
