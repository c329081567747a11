#include "tensor/dtype.h"

#include <array>
#include <cmath>
#include <limits>
#include <string>

#include "support/error.h"
#include "support/lists.h"
#include "support/text.h"
#include "tensor/small_float.h"

namespace graphmill {
namespace {

struct Description {
  std::string_view name;
  int bits;
};

// In the order of DType.
constexpr auto descriptions = std::to_array<Description>({
    {"bool", 8},        {"int2", 2},    {"int4", 4},        {"int8", 8},    {"int16", 16},  {"int32", 32},
    {"int64", 64},      {"uint1", 1},   {"uint2", 2},       {"uint3", 3},   {"uint4", 4},   {"uint6", 6},
    {"uint8", 8},       {"uint16", 16}, {"uint32", 32},     {"uint64", 64}, {"fp4e2m1", 4}, {"fp8e4m3fn", 8},
    {"fp8e4m3fnuz", 8}, {"fp8e5m2", 8}, {"fp8e5m2fnuz", 8}, {"fp8e8m0", 8}, {"bf16", 16},   {"fp16", 16},
    {"fp32", 32},       {"fp64", 64},
});

constexpr auto dtypes = [] {
  std::array<DType, descriptions.size()> all{};
  for (std::size_t i = 0; i < all.size(); ++i) all[i] = static_cast<DType>(i);
  return all;
}();

int significant_bits(DType dtype) {
  if (dtype == DType::Float64) return std::numeric_limits<double>::digits;
  if (dtype == DType::Float32) return std::numeric_limits<float>::digits;
  return SmallFloat::of(dtype).mantissa_bits + 1;
}

}  // namespace

std::span<const DType> all_dtypes() { return dtypes; }

std::string_view name_of(DType dtype) { return descriptions[static_cast<std::size_t>(dtype)].name; }

int bit_width(DType dtype) { return descriptions[static_cast<std::size_t>(dtype)].bits; }

std::optional<DType> find_dtype(std::string_view name) {
  std::string wanted = lower_case(name);
  if (wanted.starts_with("float")) wanted.replace(0, 5, "fp");
  if (wanted == "bfloat16") return DType::BFloat16;
  for (const DType dtype : dtypes) {
    if (name_of(dtype) == wanted) return dtype;
  }
  return std::nullopt;
}

DType parse_dtype(std::string_view name) {
  if (const auto dtype = find_dtype(name)) return *dtype;
  throw Error(unknown_name("element type", name, map(dtypes, [](DType d) { return std::string(name_of(d)); })));
}

double highest(DType dtype) {
  if (dtype == DType::Bool) return 1;
  if (is_integer(dtype)) return std::ldexp(1.0, bit_width(dtype) - (is_unsigned(dtype) ? 0 : 1)) - 1;
  if (dtype == DType::Float64) return std::numeric_limits<double>::max();
  if (dtype == DType::Float32) return std::numeric_limits<float>::max();
  const SmallFloat format = SmallFloat::of(dtype);
  return format.decode(format.largest_code());
}

double lowest(DType dtype) {
  if (dtype == DType::Bool || is_unsigned(dtype)) return 0;
  if (dtype == DType::Float8E8M0) return SmallFloat::of(dtype).decode(0);
  return is_float(dtype) ? -highest(dtype) : -std::ldexp(1.0, bit_width(dtype) - 1);
}

bool holds_all_of(DType wide, DType narrow) {
  if (wide == narrow) return true;
  if (lowest(wide) > lowest(narrow) || highest(wide) < highest(narrow)) return false;
  if (is_float(narrow)) return is_float(wide) && bit_width(wide) > bit_width(narrow);
  return !is_float(wide) || highest(narrow) < std::ldexp(1.0, significant_bits(wide));
}

}  // namespace graphmill
