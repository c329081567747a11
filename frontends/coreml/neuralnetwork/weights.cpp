#include "frontends/coreml/neuralnetwork/weights.h"

#include "formats/tensors/rounded_weights.h"
#include "ops/coreml.h"
#include "ops/quantisation.h"
#include "support/text.h"
#include "tensor/deferred.h"
#include "tensor/strided.h"

namespace graphmill::from_coreml {
namespace {

/// One stream of codes, highest bit first, as a byte for each.
class Codes : public Constant::Source {
 public:
  Codes(Constant bytes, int bits) : bytes_(std::move(bytes)), bits_(bits) {}

  void read(int64_t first, int64_t count, std::byte* out) const override {
    const int64_t begin = first * bits_ / 8;
    const Tensor bytes = bytes_.read(begin, ((first + count) * bits_ + 7) / 8 - begin);
    const std::span<const std::uint8_t> in = bytes.data<std::uint8_t>();
    for (std::size_t bit = first * bits_ % 8; std::byte& code : std::span(out, count)) {
      const unsigned pair = in[bit / 8] << 8 | in[std::min(bit / 8 + 1, in.size() - 1)];
      code = static_cast<std::byte>(pair >> (16 - bits_ - bit % 8) & ((1U << bits_) - 1));
      bit += bits_;
    }
  }

 private:
  Constant bytes_;
  int bits_;
};

std::string_view field_in_use(const Message& weights) {
  std::vector<std::string_view> used{"floatValue", "float16Value", "rawValue", "int8RawValue"};
  std::erase_if(used, [&](std::string_view field) { return !weights.has(field); });
  require(used.size() == 1, "it must be stored in one way, not {}", used.size());
  return used[0];
}

/// Either `table[code]`, or `code * scale + bias`.
struct Quantised {
  Quantised(const Message& weights, Ints wanted, int64_t channel_axis)
      : shape(std::move(wanted)),
        axis(channel_axis),
        is_signed(field_in_use(weights) == "int8RawValue"),
        bytes(weights.elements(field_in_use(weights), is_signed ? DType::Int8 : DType::UInt8)) {
    const Message quantisation = weights["quantization"];
    bits = static_cast<int>(quantisation.size("numberOfBits"));
    require(bits >= (is_signed ? 8 : 1) && bits <= 8, "its codes cannot have {} bits", bits);
    if (shape[0] == -1) shape[0] = bytes.size() * 8 / bits;
    require(element_count(shape) <= bytes.size() * 8 / bits, "{} cannot hold the shape {} in {} bits",
            counted(bytes.size(), "byte"), shape, bits);
    if (quantisation.has("lookupTableQuantization") && !is_signed) {
      table = quantisation["lookupTableQuantization"].elements("floatValue").load().values<float>();
      require(std::ssize(table) == 1 << bits, "its table has {} entries, not {}", table.size(), 1 << bits);
      return;
    }
    scales = quantisation["linearQuantization"].elements("scale").load().values<float>();
    biases = quantisation["linearQuantization"].elements("bias").load().values<float>();
    require(scales.size() == 1 || std::ssize(scales) == shape[axis], "it has {} for {}",
            counted(scales.size(), "scale"), counted(shape[axis], "channel"));
    require(biases.empty() || biases.size() == scales.size(), "it has {} scales, but {} biases", scales.size(),
            biases.size());
    biases.resize(scales.size());
  }

  /// `dtype` is unsigned and holds them all, unless they are signed.
  Constant codes(DType dtype) const {
    if (bits == 8) return deferred::strided(bytes, shape, row_major_strides(shape));
    return {dtype, shape, std::make_shared<Codes>(bytes, bits)};
  }

  Constant decoded() const {
    const int64_t run = AxisSplit(shape, axis).inner;
    const auto decode = [*this, run](int64_t first, const Tensor& chunk, std::byte* out) {
      auto* next = reinterpret_cast<float*>(out);
      for (const std::int16_t code : chunk.values<std::int16_t>()) {
        const std::size_t channel = scales.size() > 1 ? first++ / run % scales.size() : 0;
        *next++ = table.empty() ? static_cast<float>(code) * scales[channel] + biases[channel] : table[code];
      }
    };
    return deferred::encoded(codes(DType::UInt8), DType::Float32, decode);
  }

  /// Nothing unless each is a code, to within the rounding of its bias.
  std::optional<Tensor> zero_points(DType dtype) const {
    Reals points;
    for (std::size_t i = 0; i < scales.size(); ++i) {
      const double exact = biases[i] == 0 ? 0 : -static_cast<double>(biases[i]) / scales[i];
      const double whole = points.emplace_back(std::round(exact));
      if (!(std::abs(exact - whole) <= 1e-6 * std::abs(whole) && whole >= lowest(dtype) && whole <= highest(dtype)))
        return std::nullopt;
    }
    return Tensor::vector(points).cast(dtype);
  }

  Ints shape;
  int64_t axis;
  bool is_signed;
  Constant bytes;
  int bits = 0;
  std::vector<float> table;
  std::vector<float> scales;
  std::vector<float> biases;
};

bool is_quantised(const Message& weights) { return !field_in_use(weights).starts_with("float"); }

}  // namespace

Expr float_weights(Builder& builder, const Message& weights, Ints shape, int64_t channel_axis) {
  if (is_quantised(weights)) return builder.constant(Quantised(weights, shape, channel_axis).decoded());
  const std::string_view field = field_in_use(weights);
  const Constant values = weights.elements(field, field == "floatValue" ? DType::Float32 : DType::Float16);
  if (shape[0] == -1) shape[0] = values.size();
  require(values.size() == element_count(shape), "it has {}, but its shape is {}", counted(values.size(), "value"),
          shape);
  if (values.dtype() == DType::Float16) builder.program().metadata.insert(rounded_weights);
  return builder.constant(deferred::cast(values.reshaped(shape), DType::Float32));
}

Expr stored_weights(Builder& builder, const Message& weights, const Ints& shape, int64_t channel_axis) {
  constexpr int64_t largest_small_weight = 2048;
  if (!is_quantised(weights) || shape.size() < 2 || element_count(shape) <= largest_small_weight)
    return float_weights(builder, weights, shape, channel_axis);
  Quantised stored(weights, shape, channel_axis);
  if (!stored.table.empty()) {
    const int bits = stored.bits == 5 || stored.bits == 7 ? stored.bits + 1 : stored.bits;
    stored.table.resize(1 << bits);
    return ops::coreml::lut_to_dense(builder.constant(stored.codes(parse_dtype(fmt::format("uint{}", bits)))),
                                     Tensor::of(joined(Ints(shape.size(), 1), {1 << bits, 1}), stored.table));
  }
  const DType dtype = stored.is_signed ? DType::Int8 : stored.bits <= 4 ? DType::UInt4 : DType::UInt8;
  const std::optional<Tensor> zero_points = stored.zero_points(dtype);
  const bool is_mask = stored.bits == 1 && stored.scales == std::vector{1.0F};
  if (!zero_points || is_mask) return builder.constant(stored.decoded());
  const Ints channels = stored.scales.size() == 1 ? Ints() : zero_points->shape();
  return ops::dequantize(
      {builder.constant(stored.codes(dtype)), Tensor::of(channels, stored.scales), zero_points->reshaped(channels)},
      {{"axis", channel_axis}});
}

}  // namespace graphmill::from_coreml
