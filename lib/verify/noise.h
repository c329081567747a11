#pragma once

#include <cmath>
#include <string>
#include <vector>

#include "tensor/tensor.h"

namespace graphmill {

/// The typical error of a result, as a share of how much that result varies: 0.01 is hardly visible, and 1 is no better
/// than a constant. Parts of a result that differ in scale, such as boxes and their scores, are measured apart.
class Noise {
 public:
  /// Above this, a result no longer serves as its source's did.
  static constexpr double limit = 0.3;

  struct Part {
    double noise = 0;
    std::string place;  // "positions 4 to 83 of axis 1"; empty for the whole
  };

  Noise() = default;
  /// The two have one shape. Places where either is not finite do not count.
  Noise(const Tensor& actual, const Tensor& expected);
  /// Adds another sample of the same result.
  void include(const Noise& other);

  double whole() const;
  Part worst() const;

 private:
  /// Of the expected values, and of the errors.
  struct Moments {
    void include(const Moments& other);
    double size() const { return count > 0 ? std::sqrt(squares / count) : 0; }
    double variation() const;
    bool is_probability() const { return low >= 0 && high <= 1; }

    double count = 0;
    double sum = 0;
    double squares = 0;
    double squared_error = 0;
    double low = HUGE_VAL;
    double high = -HUGE_VAL;
  };
  using Slices = std::vector<Moments>;

  static std::vector<Ints> parts_by_scale(const Slices& slices);
  Part worst_along(std::size_t axis) const;

  Moments all_;
  std::vector<Slices> axes_;  // none for an axis whose size differs between samples
};

}  // namespace graphmill
