#include "backends/coreml/neuralnetwork/weight_params.h"

#include "backends/coreml/weights.h"
#include "ir/fold.h"
#include "ir/op.h"
#include "ops/coreml.h"
#include "ops/quantisation.h"
#include "tensor/deferred.h"

namespace graphmill::to_coreml {
namespace {

bool has_codes(DType dtype) { return !is_float(dtype) && bit_width(dtype) <= 8; }

int code_bits(DType dtype) { return dtype == DType::Bool ? 1 : bit_width(dtype); }

/// Narrow integers as one stream of bytes, highest bit first. Each is counted from the lowest of its type.
class Codes : public Constant::Source {
 public:
  explicit Codes(Constant elements) : elements_(std::move(elements)), bits_(code_bits(elements_.dtype())) {}

  void read(int64_t first, int64_t count, std::byte* out) const override {
    const int64_t begin = first / bits_ * 8;  // eight elements fill whole bytes
    const int64_t end = std::min((first + count + bits_ - 1) / bits_ * 8, elements_.size());
    const Tensor elements = elements_.read(begin, end - begin);
    const auto offset = static_cast<std::uint8_t>(-lowest(elements_.dtype()));
    std::vector<std::byte> bytes((end - begin) * bits_ / 8 + 1);
    unsigned held = 0;
    int held_bits = 0;
    std::byte* next = bytes.data();
    for (const std::uint8_t element : elements.data<std::uint8_t>()) {
      held = held << bits_ | static_cast<std::uint8_t>(element + offset);
      held_bits += bits_;
      if (held_bits >= 8) *next++ = static_cast<std::byte>(held >> (held_bits -= 8));
    }
    *next = static_cast<std::byte>(held << (8 - held_bits));
    std::copy_n(bytes.begin() + first % bits_, count, out);
  }

  int64_t chunk_size() const override { return elements_.source().chunk_size() * bits_ / 8; }

 private:
  Constant elements_;
  int bits_;
};

Constant floats(const Constant& values) { return deferred::cast(values, DType::Float32); }

Fields coded(const Constant& elements, const Field& method) {
  const int bits = code_bits(elements.dtype());
  return {{"rawValue", Constant(DType::UInt8, {(elements.size() * bits + 7) / 8}, std::make_shared<Codes>(elements))},
          {"quantization", Fields{{"numberOfBits", bits}, method}}};
}

/// (element - zero point) * scale, as code * scale + bias.
Fields linear(const Constant& elements, const Constant& scales, const std::optional<Constant>& zero_points) {
  const double least = lowest(elements.dtype());
  const Constant biases =
      deferred::encoded(floats(scales), DType::Float32, [=](int64_t first, const Tensor& chunk, std::byte* out) {
        const Reals zeros = zero_points ? zero_points->read(first, chunk.size()).values<double>() : Reals(chunk.size());
        for (std::size_t i = 0; i < zeros.size(); ++i)
          reinterpret_cast<float*>(out)[i] = static_cast<float>((least - zeros[i]) * chunk.data<float>()[i]);
      });
  return coded(elements, {"linearQuantization", Fields{{"scale", floats(scales)}, {"bias", biases}}});
}

std::optional<Fields> quantised(const Op& op, const Constant& elements, std::optional<int64_t> channel_axis) {
  const Constant& scales = op.constant("scale");
  const auto zero_points = op.has("zero_point") ? std::optional(op.constant("zero_point")) : std::nullopt;
  const bool fits = scales.size() == 1 || (op.integer("block_size") == 0 && op.axis() == channel_axis);
  if (!fits || !has_codes(elements.dtype()) || (zero_points && zero_points->size() != scales.size()))
    return std::nullopt;
  return linear(elements, scales, zero_points);
}

std::optional<Fields> palettised(const Op& op, const Constant& indices) {
  const Constant& table = op.constant("lut");
  if (table.size() != 1 << bit_width(indices.dtype()) || !is_float(table.dtype())) return std::nullopt;
  return coded(indices, {"lookupTableQuantization", Fields{{"floatValue", floats(table)}}});
}

/// Visits the float weights of a layer. Those of a table are not among them.
void for_each_weight(Fields& fields, const std::function<void(Field&)>& visit) {
  for (Field& field : fields) {
    if (field.name == "floatValue") visit(field);
    if (auto* message = std::get_if<Fields>(&field.value); message && field.name != "quantization")
      for_each_weight(*message, visit);
  }
}

}  // namespace

Fields plain_weights(const Constant& values) {
  constexpr int64_t fewest_codes = 64;  // fewer are shorter as floats, without a scale and a bias
  if (has_codes(values.dtype()) && values.size() >= fewest_codes) return linear(values, Tensor::scalar(1.0F), {});
  return {{"floatValue", floats(values)}};
}

std::optional<Fields> weights_of(const Value& value, std::optional<int64_t> channel_axis, const Ints& perm) {
  const auto arranged = [&](const Constant& x) { return perm.empty() ? x : deferred::transposed(x, perm); };
  if (value.constant()) return plain_weights(arranged(*value.constant()));
  if (!is_stored(value) || !has_constant_operands(*value.producer())) return std::nullopt;
  const Op& op = *value.producer();
  if (channel_axis && !perm.empty()) channel_axis = perm[*channel_axis];
  if (op.is(ops::dequantize)) return quantised(op, arranged(op.constant()), channel_axis);
  return op.is(ops::coreml::lut_to_dense) ? palettised(op, arranged(op.constant())) : std::nullopt;
}

Fields with_half_weights(const Fields& parameters, const std::function<bool(const Constant&)>& fits) {
  Fields result = parameters;
  bool all_fit = true;
  for_each_weight(result, [&](const Field& field) { all_fit = all_fit && fits(std::get<Constant>(field.value)); });
  if (!all_fit) return result;
  for_each_weight(result, [](Field& field) {
    field = {"float16Value", deferred::cast(std::get<Constant>(field.value), DType::Float16, Overflow::Refuse)};
  });
  return result;
}

}  // namespace graphmill::to_coreml
