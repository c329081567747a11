#include "tensor/vector_kernels.h"

#include <algorithm>
#include <array>

#include "tensor/vector_targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tensor/vector_kernels.cpp"
#include <hwy/cache_control.h>
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace graphmill::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

bool to_half(const float* in, std::uint16_t* out, std::size_t count) {
  const hn::ScalableTag<float> floats;
  const hn::Rebind<hwy::float16_t, decltype(floats)> halves;
  const hn::Rebind<std::uint16_t, decltype(floats)> codes;
  const auto limit = hn::Set(floats, 65504.0F);
  auto beyond = hn::MaskFalse(floats);
  const auto convert = [&](auto values) HWY_ATTR {
    beyond = hn::Or(beyond, hn::Gt(hn::Abs(values), limit));
    return hn::BitCast(codes, hn::DemoteTo(halves, values));
  };
  std::size_t i = 0;
  for (; i + hn::Lanes(floats) <= count; i += hn::Lanes(floats)) {
    hn::StoreU(convert(hn::LoadU(floats, in + i)), codes, out + i);
  }
  hn::StoreN(convert(hn::LoadN(floats, in + i, count - i)), codes, out + i, count - i);
  return hn::AllFalse(floats, beyond);
}

void from_half(const std::uint16_t* in, float* out, std::size_t count) {
  const hn::ScalableTag<float> floats;
  const hn::Rebind<hwy::float16_t, decltype(floats)> halves;
  const hn::Rebind<std::uint16_t, decltype(floats)> codes;
  const auto convert = [&](auto values) HWY_ATTR { return hn::PromoteTo(floats, hn::BitCast(halves, values)); };
  std::size_t i = 0;
  for (; i + hn::Lanes(floats) <= count; i += hn::Lanes(floats)) {
    hn::StoreU(convert(hn::LoadU(codes, in + i)), floats, out + i);
  }
  hn::StoreN(convert(hn::LoadN(codes, in + i, count - i)), floats, out + i, count - i);
}

bool find_ranges(const float* in, std::size_t count, bool each_has_own, float* low, float* high) {
  const hn::ScalableTag<float> floats;
  auto least = hn::Set(floats, *low);
  auto greatest = hn::Set(floats, *high);
  auto finite = hn::Not(hn::MaskFalse(floats));
  for (std::size_t i = 0; i < count; i += hn::Lanes(floats)) {
    const std::size_t left = count - i;
    const auto values = hn::LoadNOr(hn::Set(floats, in[i]), floats, in + i, left);
    finite = hn::And(finite, hn::IsFinite(values));
    if (each_has_own) {
      hn::StoreN(hn::Min(hn::LoadN(floats, low + i, left), values), floats, low + i, left);
      hn::StoreN(hn::Max(hn::LoadN(floats, high + i, left), values), floats, high + i, left);
    }
    least = hn::Min(least, values);
    greatest = hn::Max(greatest, values);
  }
  if (!each_has_own) {
    *low = hn::ReduceMin(floats, least);
    *high = hn::ReduceMax(floats, greatest);
  }
  return hn::AllTrue(floats, finite);
}

void to_codes(const float* in, std::size_t count, bool each_has_own, const float* scale, const float* zero, float min,
              float max, std::byte* out) {
  const hn::ScalableTag<float> floats;
  const hn::RebindToUnsigned<decltype(floats)> words;
  const hn::Rebind<std::uint8_t, decltype(floats)> bytes;
  for (std::size_t i = 0; i < count; i += hn::Lanes(floats)) {
    const std::size_t left = count - i;
    const auto parameter = [&](const float* values) HWY_ATTR {
      return each_has_own ? hn::LoadN(floats, values + i, left) : hn::Set(floats, *values);
    };
    const auto steps = hn::Add(hn::Round(hn::Div(hn::LoadN(floats, in + i, left), parameter(scale))), parameter(zero));
    const auto codes = hn::NearestInt(hn::Clamp(steps, hn::Set(floats, min), hn::Set(floats, max)));
    hn::StoreN(hn::TruncateTo(bytes, hn::BitCast(words, codes)), bytes, reinterpret_cast<std::uint8_t*>(out) + i, left);
  }
}

/// Transposes a square of one 128-bit vector to a side: interleaving its two halves log2(side) times does that.
template <class T>
HWY_INLINE void transpose_square(const T* in, std::size_t in_stride, T* out, std::size_t out_stride) {
  constexpr std::size_t side = 16 / sizeof(T);
  const hn::Full128<T> tag;
  std::array<hn::Vec<decltype(tag)>, side> rows;
  for (std::size_t i = 0; i < side; ++i) rows[i] = hn::LoadU(tag, in + i * in_stride);
  for (std::size_t round = 1; round < side; round *= 2) {
    const auto before = rows;
    for (std::size_t i = 0; i < side / 2; ++i) {
      rows[2 * i] = hn::InterleaveLower(tag, before[i], before[i + side / 2]);
      rows[2 * i + 1] = hn::InterleaveUpper(tag, before[i], before[i + side / 2]);
    }
  }
  for (std::size_t i = 0; i < side; ++i) hn::StoreU(rows[i], tag, out + i * out_stride);
}

/// A tile is one cache line wide and two high. It is copied first, since rows whose distance is a power of two
/// would push one another out of the cache.
template <class T>
void transpose_as(const std::byte* in_bytes, std::size_t in_stride, std::byte* out_bytes, std::size_t out_stride,
                  std::size_t rows, std::size_t columns) {
  constexpr std::size_t side = 16 / sizeof(T);
  constexpr std::size_t line = 64 / sizeof(T);
  const auto* in = reinterpret_cast<const T*>(in_bytes);
  auto* out = reinterpret_cast<T*>(out_bytes);
  const std::size_t whole_rows = rows / side * side;
  const std::size_t whole_columns = columns / line * line;
  std::array<T, 2 * line * line> tile;
  for (std::size_t top = 0; top < whole_rows; top += 2 * line) {
    const std::size_t height = std::min(2 * line, whole_rows - top);
    for (std::size_t left = 0; left < whole_columns; left += line) {
      for (std::size_t row = 0; row < height; ++row)
        std::copy_n(in + (top + row) * in_stride + left, line, &tile[row * line]);
      for (std::size_t column = 0; column < line; column += side) {
        T* corner = out + (left + column) * out_stride + top;
        // No processor foresees stores that are so far apart.
        for (std::size_t ahead = line; ahead < line + side && left + line < whole_columns; ++ahead) {
          hwy::Prefetch(corner + ahead * out_stride);
          hwy::Prefetch(corner + ahead * out_stride + line);
        }
        for (std::size_t row = 0; row < height; row += side)
          transpose_square(&tile[row * line + column], line, corner + row, out_stride);
      }
    }
  }
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::size_t column = row < whole_rows ? whole_columns : 0; column < columns; ++column) {
      out[column * out_stride + row] = in[row * in_stride + column];
    }
  }
}

void transpose(const std::byte* in, std::size_t in_stride, std::byte* out, std::size_t out_stride, std::size_t rows,
               std::size_t columns, int width) {
  switch (width) {
    case 1: return transpose_as<std::uint8_t>(in, in_stride, out, out_stride, rows, columns);
    case 2: return transpose_as<std::uint16_t>(in, in_stride, out, out_stride, rows, columns);
    case 4: return transpose_as<std::uint32_t>(in, in_stride, out, out_stride, rows, columns);
    default: return transpose_as<std::uint64_t>(in, in_stride, out, out_stride, rows, columns);
  }
}

}  // namespace
}  // namespace graphmill::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace graphmill {

HWY_EXPORT(to_half);
HWY_EXPORT(from_half);
HWY_EXPORT(find_ranges);
HWY_EXPORT(to_codes);
HWY_EXPORT(transpose);

bool float_to_half(const float* in, std::uint16_t* out, std::size_t count) {
  return HWY_DYNAMIC_DISPATCH(to_half)(in, out, count);
}

void half_to_float(const std::uint16_t* in, float* out, std::size_t count) {
  HWY_DYNAMIC_DISPATCH(from_half)(in, out, count);
}

bool extend_ranges(const float* in, std::size_t count, bool each_has_own, float* low, float* high) {
  return HWY_DYNAMIC_DISPATCH(find_ranges)(in, count, each_has_own, low, high);
}

void quantise(const float* in, std::size_t count, bool each_has_own, const float* scale, const float* zero, float min,
              float max, std::byte* out) {
  HWY_DYNAMIC_DISPATCH(to_codes)(in, count, each_has_own, scale, zero, min, max, out);
}

void transpose_matrix(const std::byte* in, std::size_t in_stride, std::byte* out, std::size_t out_stride,
                      std::size_t rows, std::size_t columns, int width) {
  HWY_DYNAMIC_DISPATCH(transpose)(in, in_stride, out, out_stride, rows, columns, width);
}

}  // namespace graphmill
#endif
