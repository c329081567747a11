#include "tensor/small_float.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace graphmill {

SmallFloat SmallFloat::of(DType dtype) {
  switch (dtype) {
    case DType::Float4E2M1: return {2, 1, 1, Specials::None};
    case DType::Float8E4M3FN: return {4, 3, 7, Specials::AllOnes};
    case DType::Float8E4M3FNUZ: return {4, 3, 8, Specials::NegativeZero};
    case DType::Float8E5M2: return {5, 2, 15, Specials::Ieee};
    case DType::Float8E5M2FNUZ: return {5, 2, 16, Specials::NegativeZero};
    case DType::Float8E8M0: return {8, 0, 127, Specials::AllOnes};
    case DType::BFloat16: return {8, 7, 127, Specials::Ieee};
    default: return {5, 10, 15, Specials::Ieee};
  }
}

std::uint32_t SmallFloat::largest_code() const {
  switch (specials) {
    case Specials::Ieee: return sign_bit() - (1U << mantissa_bits) - 1;
    case Specials::AllOnes: return sign_bit() - 2;
    default: return sign_bit() - 1;
  }
}

std::uint32_t SmallFloat::nan_code() const {
  switch (specials) {
    case Specials::Ieee: return (largest_code() + 1) | 1U << (mantissa_bits - 1);
    case Specials::AllOnes: return sign_bit() - 1;
    default: return sign_bit();
  }
}

double SmallFloat::decode(std::uint32_t code) const {
  const std::uint32_t magnitude = code & (sign_bit() - 1);
  const double sign = (code & sign_bit()) != 0 ? -1 : 1;
  if (specials == Specials::Ieee && magnitude == largest_code() + 1) return sign * HUGE_VAL;
  if (magnitude > largest_code() || (specials == Specials::NegativeZero && code == sign_bit())) {
    return std::numeric_limits<double>::quiet_NaN();
  }
  const int exponent = static_cast<int>(magnitude >> mantissa_bits);
  const std::uint32_t one = 1U << mantissa_bits;
  if (exponent == 0 && mantissa_bits > 0) return sign * std::ldexp(magnitude, 1 - bias - mantissa_bits);
  return sign * std::ldexp(one + magnitude % one, exponent - bias - mantissa_bits);
}

std::uint32_t SmallFloat::encode(double value, bool saturate) const {
  if (std::isnan(value)) return nan_code();
  const double size = std::abs(value);
  const int first_normal = mantissa_bits > 0 ? 1 : 0;
  const int exponent = std::clamp(std::ilogb(size), first_normal - bias, 2 * bias + 2);
  // Codes count steps from zero, so a carry out of the mantissa lands in the exponent.
  const double steps = std::nearbyint(std::ldexp(size, mantissa_bits - exponent));
  const double code = std::max(std::ldexp(exponent + bias - 1, mantissa_bits) + steps, 0.0);
  const bool is_signed = mantissa_bits > 0 && (code > 0 || specials != Specials::NegativeZero);
  const std::uint32_t sign = is_signed && std::signbit(value) ? sign_bit() : 0;
  if (code <= largest_code()) return sign | static_cast<std::uint32_t>(code);
  if (saturate || specials == Specials::None) return sign | largest_code();
  return sign | (specials == Specials::Ieee ? largest_code() + 1 : nan_code());
}

}  // namespace graphmill
