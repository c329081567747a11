#pragma once

#include <cmath>

#include "ir/program.h"
#include "support/hash_map.h"

namespace graphmill {

/// The least and the greatest that an element may be, NaN and rounding apart. With no elements, `min` is above `max`.
struct Range {
  double min = -HUGE_VAL;
  double max = HUGE_VAL;

  /// All that a type can hold. For a float that includes the infinities.
  static Range of(DType dtype);
  static Range none() { return {HUGE_VAL, -HUGE_VAL}; }
  bool is_within(const Range& other) const { return min > max || (min >= other.min && max <= other.max); }
  double magnitude() const { return std::max({-min, max, 0.0}); }
};

inline Range hull(const Range& a, const Range& b) { return {std::min(a.min, b.min), std::max(a.max, b.max)}; }

inline constexpr int64_t default_integer_bound = 1 << 18;

class RangeRules;

/// A range for each value of a program, from its constants, the bounds of its dimensions, its `input_ranges` and what
/// its ops do. Large float weights are not read.
///
/// An integer of which nothing is known is taken to lie within ±`integer_bound`: an element of an input, the result of
/// casting an unbounded float, a size that has no upper bound, and the number of iterations of a loop.
class Ranges {
 public:
  explicit Ranges(const Program& program, int64_t integer_bound = default_integer_bound);

  /// For a list, that of its elements. A value made since the analysis may be anything of its type.
  Range of(const Value& value) const;
  Range of(const Dim& size) const;
  /// Whether the exact result of the op that makes this integer may lie outside its type.
  bool may_wrap(const Value& value) const { return wrapping_.contains(&value); }
  double integer_bound() const { return integer_bound_; }

 private:
  void set(const Value& value, const Range& exact);
  void limit_sizes(const Op& op, std::size_t result);
  /// `visits`: how often the enclosing loops may have this block or loop looked at.
  void visit(const Block& block, const RangeRules& rules, double visits);
  void visit_loop(const Op& loop, const RangeRules& rules, double visits);

  double integer_bound_;
  HashMap<const Value*, Range> ranges_;
  HashSet<const Value*> wrapping_;
  HashMap<std::string, double> longest_;  // of the sizes that depend on the data, by their symbols
};

}  // namespace graphmill
