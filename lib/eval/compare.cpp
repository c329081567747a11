#include "eval/compare.h"

#include <cmath>

#include "support/parallel.h"

namespace graphmill {
namespace {

Ints position_of(int64_t offset, const Ints& shape) {
  Ints position(shape.size());
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    position[axis] = offset % shape[axis];
    offset /= shape[axis];
  }
  return position;
}

double error_of(double actual, double expected) {
  const double error = std::abs(actual - expected);
  if (!std::isnan(error)) return error;
  return actual == expected || (std::isnan(actual) && std::isnan(expected)) ? 0 : HUGE_VAL;
}

/// What one core has found in its part of two tensors.
struct Stretch : Difference {
  double worst_excess = 0;
  int64_t worst = 0;
};

template <class T>
Difference compare_as(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance) {
  const std::array converted{actual.cast(dtype_of<T>()), expected.cast(dtype_of<T>())};
  const std::span<const T> got = converted[0].template data<T>();
  const std::span<const T> want = converted[1].template data<T>();
  // A double cannot tell large integers apart.
  const bool are_wide = !is_float(actual.dtype()) && !is_float(expected.dtype()) && bit_width(expected.dtype()) == 64;
  const Ints got_bits = are_wide ? actual.values<int64_t>() : Ints();
  const Ints want_bits = are_wide ? expected.values<int64_t>() : Ints();

  constexpr int64_t stretch = 1 << 16;
  std::vector<Stretch> stretches(expected.size() / stretch + 1);
  const auto update_each = [&](const auto& update) {
    const auto update_one = [&](int64_t first, int64_t count) {
      Stretch part = stretches[first / stretch];  // a copy stays in registers
      for (int64_t i = first; i < first + count; ++i) update(part, i);
      stretches[first / stretch] = part;
    };
    parallel_stretches(expected.size(), update_one, stretch);
  };
  update_each([&](Stretch& part, int64_t i) {
    const double size = std::isfinite(want[i]) ? std::abs(want[i]) : 0;
    part.peak = std::max(part.peak, size);
    part.squares += size * size;
  });
  const double peak = std::ranges::max(stretches, {}, &Stretch::peak).peak;
  const Tolerance allowed = is_float(expected.dtype()) ? tolerance : Tolerance();
  const double slack = allowed.absolute + allowed.of_peak * peak;
  update_each([&](Stretch& part, int64_t i) {
    const double error = std::max(error_of(got[i], want[i]), are_wide && got_bits[i] != want_bits[i] ? 1.0 : 0.0);
    part.largest_error = std::max(part.largest_error, error);
    part.squared_error += error * error;
    if (error <= slack && !std::isinf(error)) return;
    const double excess = std::isinf(error) ? error : error - slack - allowed.relative * std::abs(want[i]);
    part.outside += excess > 0 ? 1 : 0;
    if (excess > part.worst_excess) std::tie(part.worst_excess, part.worst) = std::pair(excess, i);
  });
  Difference difference{.elements = expected.size()};
  for (const Stretch& part : stretches) difference.include(part);
  const int64_t worst = std::ranges::max(stretches, {}, &Stretch::worst_excess).worst;
  if (difference.outside > 0) {
    const auto spelled = [&](const Ints& bits, double value) {
      return are_wide ? fmt::to_string(bits[worst]) : fmt::format("{:.7g}", value);
    };
    difference.fault = fmt::format("has {} at {}, not {} ({} of {} differ)", spelled(got_bits, got[worst]),
                                   position_of(worst, expected.shape()), spelled(want_bits, want[worst]),
                                   difference.outside, expected.size());
  }
  return difference;
}

}  // namespace

Tolerance Tolerance::for_precision(DType dtype) {
  const double of_peak = dtype == DType::BFloat16 ? 5e-2 : dtype == DType::Float16 ? 2e-2 : 1e-4;
  return {.relative = 1e-3, .of_peak = of_peak, .absolute = 1e-7};
}

double Difference::psnr() const {
  if (squared_error == 0) return HUGE_VAL;
  return 10 * std::log10(peak * peak * static_cast<double>(elements) / squared_error);
}

void Difference::include(const Difference& other) {
  if (fault.empty() || (std::isinf(other.largest_error) && !std::isinf(largest_error))) fault = other.fault;
  largest_error = std::max(largest_error, other.largest_error);
  has_other_shape |= other.has_other_shape;
  peak = std::max(peak, other.peak);
  squared_error += other.squared_error;
  elements += other.elements;
  outside += other.outside;
  squares += other.squares;
}

Difference compare(const Tensor& actual, const Tensor& expected, const Tolerance& tolerance) {
  if (actual.shape() != expected.shape()) {
    return {.largest_error = HUGE_VAL,
            .squared_error = HUGE_VAL,
            .fault = fmt::format("has the shape {}, not {}", actual.shape(), expected.shape()),
            .has_other_shape = true};
  }
  const bool are_narrow =
      holds_all_of(DType::Float32, actual.dtype()) && holds_all_of(DType::Float32, expected.dtype());
  return are_narrow ? compare_as<float>(actual, expected, tolerance) : compare_as<double>(actual, expected, tolerance);
}

}  // namespace graphmill
