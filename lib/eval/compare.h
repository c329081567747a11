#pragma once

#include <string>

#include "tensor/tensor.h"

namespace graphmill {

/// A float may be off by the sum of the three. Integers and truth values must be equal.
struct Tolerance {
  double relative = 0;  // to the expected element
  double of_peak = 0;   // to the largest finite magnitude in the expected tensor
  double absolute = 0;

  /// For results that were computed in this type.
  static Tolerance for_precision(DType dtype);
};

/// How far one tensor is from another, or several from several.
struct Difference {
  /// Infinite for another shape, and for a NaN or an infinity that the other lacks.
  double largest_error = 0;
  double peak = 0;
  double squared_error = 0;
  int64_t elements = 0;
  /// Empty if all is within the tolerance. Else the worst place: "has 1.5 at [0, 3], not 2 (1 of 8 differ)".
  std::string fault;
  bool has_other_shape = false;
  int64_t outside = 0;  // the elements that are not within the tolerance
  double squares = 0;   // the sum of those of the finite expected values

  /// In decibels; infinite without an error.
  double psnr() const;
  void include(const Difference& other);
};

/// The element types may differ: it is that of `expected` that says whether they are floats.
Difference compare(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance);

}  // namespace graphmill
