#pragma once

#include <cstdint>

#include "tensor/dtype.h"

namespace graphmill {

/// A float format of 16 bits or fewer.
struct SmallFloat {
  /// Which codes are not numbers.
  enum class Specials : std::uint8_t {
    Ieee,          // the top exponent holds the infinities and NaNs
    AllOnes,       // one NaN of each sign, and no infinity
    NegativeZero,  // the code of -0 is NaN, and there is no infinity
    None,
  };

  static SmallFloat of(DType dtype);

  double decode(std::uint32_t code) const;
  /// Rounds to the nearest value, ties to even. What is too large becomes the largest value if `saturate`, and
  /// otherwise infinity, or NaN in a format without one.
  std::uint32_t encode(double value, bool saturate) const;
  std::uint32_t largest_code() const;

  int exponent_bits;
  int mantissa_bits;  // none: an unsigned power of two
  int bias;
  Specials specials;

 private:
  std::uint32_t sign_bit() const { return 1U << (exponent_bits + mantissa_bits); }
  std::uint32_t nan_code() const;
};

}  // namespace graphmill
