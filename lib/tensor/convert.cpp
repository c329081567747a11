#include "tensor/convert.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <limits>
#include <span>

#include "tensor/small_float.h"
#include "tensor/vector_kernels.h"

namespace graphmill {
namespace {

using std::int64_t;
using std::uint64_t;

/// Calls `work(T{})` with the C++ type that stores an element: for a small float, that of its code.
template <class Work>
void with_storage_type(DType dtype, const Work& work) {
  if (dtype == DType::Float32) return work(float{});
  if (dtype == DType::Float64) return work(double{});
  const bool is_signed = is_integer(dtype) && !is_unsigned(dtype);
  switch (byte_width(dtype)) {
    case 1: return is_signed ? work(std::int8_t{}) : work(std::uint8_t{});
    case 2: return is_signed ? work(std::int16_t{}) : work(std::uint16_t{});
    case 4: return is_signed ? work(std::int32_t{}) : work(std::uint32_t{});
    default: return is_signed ? work(int64_t{}) : work(uint64_t{});
  }
}

bool is_small_float(DType dtype) { return is_float(dtype) && dtype < DType::Float32; }

template <class Wide>
void widen(DType dtype, const std::byte* in, std::span<Wide> out) {
  with_storage_type(dtype, [&]<class T>(T) {
    std::transform(reinterpret_cast<const T*>(in), reinterpret_cast<const T*>(in) + out.size(), out.begin(),
                   [](T value) { return static_cast<Wide>(value); });
  });
  if (is_small_float(dtype)) {
    const SmallFloat format = SmallFloat::of(dtype);
    for (Wide& value : out) value = static_cast<Wide>(format.decode(static_cast<std::uint32_t>(value)));
  }
}

/// The two's complement bits of a number's whole part.
template <class Wide>
uint64_t to_bits(Wide value) {
  if constexpr (std::is_floating_point_v<Wide>) {
    if (std::isnan(value)) return 0;
    if (value >= 0x1p64) return UINT64_MAX;
    return value >= 0 ? static_cast<uint64_t>(value) : static_cast<int64_t>(std::max(value, -0x1p63));
  } else {
    return value;
  }
}

template <class Wide>
void limit(DType dtype, std::span<Wide> values, Overflow overflow) {
  const double low = lowest(dtype);
  const double high = dtype == DType::Int64 ? std::nextafter(0x1p63, 0.0) : highest(dtype);
  for (Wide& value : values) {
    const auto real = static_cast<double>(value);
    if (!(real < low || real > high)) continue;
    if (overflow == Overflow::Saturate) {
      value = static_cast<Wide>(std::clamp(real, low, high));
    } else if (std::isfinite(real)) {
      throw OutOfRange(fmt::format("the value {} does not fit {}", value, dtype));
    }
  }
}

template <class Wide>
void narrow(std::span<const Wide> in, DType dtype, std::byte* bytes) {
  with_storage_type(dtype, [&]<class T>(T) {
    const auto store = [&](const auto& rule) {
      std::ranges::transform(in, reinterpret_cast<T*>(bytes), [&](Wide value) { return static_cast<T>(rule(value)); });
    };
    const int spare = 64 - bit_width(dtype);
    if constexpr (std::is_floating_point_v<T>) {
      store([](Wide value) { return value; });
    } else if (is_small_float(dtype)) {
      store([format = SmallFloat::of(dtype)](Wide value) { return format.encode(static_cast<double>(value), false); });
    } else if (dtype == DType::Bool) {
      store([](Wide value) { return value != 0; });
    } else if (is_unsigned(dtype)) {
      store([spare](Wide value) { return to_bits(value) << spare >> spare; });
    } else {
      store([spare](Wide value) { return static_cast<int64_t>(to_bits(value) << spare) >> spare; });
    }
  });
}

template <class Wide>
void convert_through(DType from, const std::byte* in, DType to, std::byte* out, int64_t count, Overflow overflow) {
  std::array<Wide, 512> buffer;
  for (int64_t done = 0; done < count; done += std::ssize(buffer)) {
    const auto values = std::span(buffer).first(std::min<int64_t>(buffer.size(), count - done));
    widen<Wide>(from, in + done * byte_width(from), values);
    if (overflow != Overflow::Allow && to != DType::Bool) limit<Wide>(to, values, overflow);
    narrow<Wide>(values, to, out + done * byte_width(to));
  }
}

}  // namespace

void convert_elements(DType from, const std::byte* in, DType to, std::byte* out, int64_t count, Overflow overflow) {
  if (from == to && overflow != Overflow::Saturate) {
    std::copy_n(in, count * byte_width(from), out);
    return;
  }
  if (from == DType::Float16 && to == DType::Float32 && overflow != Overflow::Saturate) {
    return half_to_float(reinterpret_cast<const std::uint16_t*>(in), reinterpret_cast<float*>(out), count);
  }
  if (from == DType::Float32 && to == DType::Float16) {
    const bool fits = float_to_half(reinterpret_cast<const float*>(in), reinterpret_cast<std::uint16_t*>(out), count);
    if (fits || overflow == Overflow::Allow) return;
  }
  if (is_float(from)) return convert_through<double>(from, in, to, out, count, overflow);
  with_integer_type(from, [&]<class T>(T) { convert_through<T>(from, in, to, out, count, overflow); });
}

void pack_bits(DType dtype, const std::byte* in, std::byte* out, int64_t count) {
  const int bits = bit_width(dtype);
  if (bits == 4) {  // the usual case, in a form that compilers turn into vector code
    for (int64_t i = 0; i < count / 2; ++i) {
      std::uint16_t pair = 0;
      std::memcpy(&pair, in + 2 * i, 2);
      out[i] = static_cast<std::byte>((pair & 0x0F) | (pair >> 4 & 0xF0));
    }
    if (count % 2 == 1) out[count / 2] = in[count - 1] & std::byte{15};
    return;
  }
  for (int64_t done = 0; done < count; done += 8) {  // eight elements fill `bits` bytes
    const int64_t group = std::min<int64_t>(8, count - done);
    uint64_t word = 0;
    for (int i = 0; i < group; ++i)
      word |= (std::to_integer<uint64_t>(in[done + i]) & ((1U << bits) - 1)) << (i * bits);
    for (int i = 0; i * int64_t{8} < group * bits; ++i) *out++ = static_cast<std::byte>(word >> (8 * i));
  }
}

void unpack_bits(DType dtype, const std::byte* in, int64_t first_bit, std::byte* out, int64_t count) {
  const int bits = bit_width(dtype);
  const unsigned sign = is_integer(dtype) && !is_unsigned(dtype) ? 1U << (bits - 1) : 0;
  for (int64_t i = 0, bit = first_bit; i < count; ++i, bit += bits) {
    auto window = std::to_integer<unsigned>(in[bit / 8]);
    if (bit % 8 + bits > 8) window |= std::to_integer<unsigned>(in[bit / 8 + 1]) << 8;
    out[i] = static_cast<std::byte>(((window >> (bit % 8) & ((1U << bits) - 1)) ^ sign) - sign);
  }
}

}  // namespace graphmill
