#pragma once

#include <cmath>

#include "pipeline/pass.h"
#include "support/hash_map.h"

namespace graphmill::precision {

inline constexpr double largest_half = 65504;
inline constexpr double smallest_normal_half = 0x1p-14;  // below it digits are lost, and some processors flush to 0
inline constexpr double largest_exact_half = 2048;       // above it even whole numbers are rounded
inline constexpr double mildest_mask = -10'000;          // a constant this low is taken to stand for minus infinity
inline constexpr double infinite_mask = -1e9;            // and one this low swallows the scores that it is added to

/// How large and how small some numbers are. Zeros, infinities and NaN fit any float type, and do not count.
struct Magnitudes {
  static Magnitudes of(const Tensor& tensor);
  static Magnitudes of(const Constant& constant);
  void include(const Magnitudes& other);

  double largest = 0;
  double smallest = HUGE_VAL;
  double lowest = 0;  // with its sign
  double highest = 0;
};

inline bool is_tiny(double magnitude) { return magnitude > 0 && magnitude < smallest_normal_half; }

using Measurements = HashMap<const Value*, Magnitudes>;

/// Measures the float values that come up on the conversion's calibration data, if it has any.
Measurements calibrate(const Program& program, const Context& context);

}  // namespace graphmill::precision
