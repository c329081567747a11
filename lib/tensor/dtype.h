#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>

namespace graphmill {

/// Element types. In memory, one that is narrower than a byte takes a whole byte; in files it is packed.
enum class DType : std::uint8_t {
  // clang-format off
  Bool,
  Int2, Int4, Int8, Int16, Int32, Int64,
  UInt1, UInt2, UInt3, UInt4, UInt6, UInt8, UInt16, UInt32, UInt64,
  Float4E2M1, Float8E4M3FN, Float8E4M3FNUZ, Float8E5M2, Float8E5M2FNUZ, Float8E8M0, BFloat16, Float16, Float32, Float64,
  // clang-format on
};

std::span<const DType> all_dtypes();

/// MIL's spelling: `fp32`, `int64`, `bool`.
std::string_view name_of(DType dtype);
inline std::string_view format_as(DType dtype) { return name_of(dtype); }

/// Takes numpy's spelling too: `float32`.
std::optional<DType> find_dtype(std::string_view name);
DType parse_dtype(std::string_view name);

int bit_width(DType dtype);
inline int byte_width(DType dtype) { return (bit_width(dtype) + 7) / 8; }

/// The bytes that `count` elements take in a file.
inline std::int64_t packed_size(DType dtype, std::int64_t count) { return (count * bit_width(dtype) + 7) / 8; }

constexpr bool is_float(DType dtype) { return dtype >= DType::Float4E2M1; }
constexpr bool is_integer(DType dtype) { return dtype != DType::Bool && !is_float(dtype); }
constexpr bool is_unsigned(DType dtype) { return dtype >= DType::UInt1 && dtype <= DType::UInt64; }

/// The finite extremes of a type, to the nearest double.
double lowest(DType dtype);
double highest(DType dtype);

/// Whether `wide` holds every value of `narrow` exactly.
bool holds_all_of(DType wide, DType narrow);

template <class T>
consteval DType dtype_of() {
  if (std::is_same_v<T, bool>) return DType::Bool;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? DType::Float32 : DType::Float64;
  switch (sizeof(T)) {
    case 1: return std::is_signed_v<T> ? DType::Int8 : DType::UInt8;
    case 2: return std::is_signed_v<T> ? DType::Int16 : DType::UInt16;
    case 4: return std::is_signed_v<T> ? DType::Int32 : DType::UInt32;
    default: return std::is_signed_v<T> ? DType::Int64 : DType::UInt64;
  }
}

/// Calls `work(T{})` with the type in which arithmetic on a float type is done.
template <class Work>
auto with_float_type(DType dtype, const Work& work) {
  return dtype == DType::Float64 ? work(double{}) : work(float{});
}

/// The same for bool and the integer types.
template <class Work>
auto with_integer_type(DType dtype, const Work& work) {
  return dtype == DType::UInt64 ? work(std::uint64_t{}) : work(std::int64_t{});
}

/// The same for any type. Four types serve all, which keeps the kernels small.
template <class Work>
auto with_compute_type(DType dtype, const Work& work) {
  return is_float(dtype) ? with_float_type(dtype, work) : with_integer_type(dtype, work);
}

}  // namespace graphmill
