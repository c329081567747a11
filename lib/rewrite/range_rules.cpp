#include "rewrite/range_rules.h"

#include <numbers>

#include "ops/activation.h"
#include "ops/arithmetic.h"
#include "ops/coreml.h"
#include "ops/indexing.h"
#include "ops/layout.h"
#include "ops/linear.h"
#include "ops/list.h"
#include "ops/logic.h"
#include "ops/math.h"
#include "ops/normalisation.h"
#include "ops/quantisation.h"
#include "ops/reduction.h"
#include "ops/shaping.h"
#include "ops/window.h"

namespace graphmill {

struct RangeRules::Facts {
  /// An operand's range, or `absent`.
  Range operator()(std::string_view operand, Range absent = {0, 0}) const {
    return op.has(operand) ? ranges.of(*op.operand(operand)) : absent;
  }
  /// How many elements a reduction combines.
  Range count() const { return ranges.of(product(picked(op.shape(), op.axes()))); }
  Range positions_along(int64_t axis) const { return {0, ranges.of(op.type().dim(axis)).max - 1}; }

  const Op& op;
  std::size_t result;
  const Ranges& ranges;
};

namespace {

using Facts = RangeRules::Facts;

/// For a function that is monotonic in each argument. Where it has no value (∞ - ∞), anything may come of it.
Range at_corners(const Range& x, const Range& y, double (*function)(double, double)) {
  if (x.min > x.max || y.min > y.max) return Range::none();
  Range result = Range::none();
  for (const double a : {x.min, x.max}) {
    for (const double b : {y.min, y.max}) {
      const double corner = function(a, b);
      result = hull(result, std::isnan(corner) ? Range() : Range{corner, corner});
    }
  }
  return result;
}

Range operator+(const Range& x, const Range& y) { return {x.min + y.min, x.max + y.max}; }
Range operator-(const Range& x) { return {-x.max, -x.min}; }
Range operator*(const Range& x, const Range& y) {
  return at_corners(x, y, [](double a, double b) { return a == 0 || b == 0 ? 0 : a * b; });
}
Range operator/(const Range& x, const Range& y) {
  return y.min <= 0 && y.max >= 0 ? Range() : at_corners(x, y, [](double a, double b) { return a / b; });
}

Range at_least(const Range& x, const Range& y) { return {std::max(x.min, y.min), std::max(x.max, y.max)}; }
Range at_most(const Range& x, const Range& y) { return -at_least(-x, -y); }
Range absolute(const Range& x) { return {std::max({x.min, -x.max, 0.0}), x.magnitude()}; }
Range squared(const Range& x) { return absolute(x) * absolute(x); }
Range either_sign(double magnitude) { return {-magnitude, magnitude}; }
Range with_zero(const Range& x) { return hull(x, {0, 0}); }

Range quotient(const Facts& in) {
  const Range x = in("x");
  const Range y = in("y");
  if (is_float(in.op.dtype())) return x / y;
  // An integer divisor is not 0.
  return hull(y.max >= 1 ? x / at_least(y, {1, 1}) : Range::none(),
              y.min <= -1 ? x / at_most(y, {-1, -1}) : Range::none());
}

Range power(const Range& x, const Range& y) {
  const auto raise = [](double a, double b) { return std::pow(a, b); };
  const Range size = at_corners(absolute(x), y, raise);
  const bool is_even = y.min == y.max && std::fmod(y.min, 2) == 0;
  return x.min >= 0 || is_even ? size : either_sign(size.max);
}

Range converted(const Facts& in) {
  const Range x = in("x");
  const DType to = in.op.result().dtype();
  if (to == DType::Bool) return {0, 1};
  const Range kept =
      in.op.flag("saturate") ? at_most(at_least(x, {lowest(to), lowest(to)}), {highest(to), highest(to)}) : x;
  if (is_float(to) || !is_float(in.op.dtype())) return kept;
  const double bound = in.ranges.integer_bound();
  const bool is_open = !in.op.flag("saturate") || bit_width(to) >= 32;
  const Range whole{std::trunc(kept.min), std::trunc(kept.max)};
  return {x.min == -HUGE_VAL && is_open ? std::min(-bound, whole.max) : whole.min,
          x.max == HUGE_VAL && is_open ? std::max(bound, whole.min) : whole.max};
}

/// The hull of the data operands, and of the elements of lists.
Range moved(const Facts& in) {
  Range all = Range::none();
  for (std::size_t i = 0; i < in.op.operand_count(); ++i) {
    const OperandSpec::Role role = in.op.def().spec_at(i).role;
    if (in.op.operand(i) && (role == OperandSpec::Role::Data || role == OperandSpec::Role::List))
      all = hull(all, in.ranges.of(*in.op.operand(i)));
  }
  return all;
}

Range scattered(const Facts& in) {
  const std::string& mode = in.op.text("mode");
  // Only the indices of one line along the axis can name the same place.
  const Shape& indices = in.op.shape("indices");
  const Dim rivals = in.op.is(ops::scatter_nd) ? product(sublist(indices, 0, -1)) : indices[in.op.axis()];
  const Range hits{0, in.ranges.of(rivals).max};
  if (mode == "mul")
    return either_sign(in("x").magnitude() * std::pow(std::max(in("updates").magnitude(), 1.0), hits.max));
  return mode == "add" ? in("x") + in("updates") * hits : moved(in);
}

Range multiplied_together(const Range& x, const Range& count) {
  const double size = std::pow(std::max(x.magnitude(), 1.0), count.max);
  return {x.min >= 0 ? 0 : -size, size};
}

}  // namespace

RangeRules::RangeRules() {
  add_arithmetic();
  add_functions();
  add_reductions();
  add_data_movement();
}

void RangeRules::add(std::initializer_list<std::reference_wrapper<const OpDef>> defs, const Rule& rule) {
  for (const OpDef& def : defs) rules_[&def] = rule;
}

Range RangeRules::apply(const Op& op, std::size_t result, const Ranges& ranges) const {
  const Facts facts{op, result, ranges};
  try {
    if (const auto rule = rules_.find(&op.def()); rule != rules_.end()) return rule->second(facts);
    return op.def().moves_data ? moved(facts) : Range::of(op.result(result).dtype());
  } catch (const NotKnown&) {
    return {};
  }
}

void RangeRules::add_arithmetic() {
  add({ops::add}, [](const Facts& in) { return in("x") + in("y"); });
  add({ops::sub}, [](const Facts& in) { return in("x") + -in("y"); });
  add({ops::mul},
      [](const Facts& in) { return in.op.operand(0) == in.op.operand(1) ? squared(in("x")) : in("x") * in("y"); });
  add({ops::real_div}, quotient);
  add({ops::floor_div},
      [](const Facts& in) { return Range{std::floor(quotient(in).min), std::floor(quotient(in).max)}; });
  add({ops::trunc_div},
      [](const Facts& in) { return Range{std::trunc(quotient(in).min), std::trunc(quotient(in).max)}; });
  add({ops::mod}, [](const Facts& in) { return with_zero(in("y")); });
  add({ops::trunc_mod}, [](const Facts& in) {
    const double divisor = in("y").magnitude();
    return at_most(at_least(with_zero(in("x")), {-divisor, -divisor}), {divisor, divisor});
  });
  add({ops::pow}, [](const Facts& in) {
    return is_float(in.op.dtype()) ? power(in("x"), in("y")) : with_zero(power(in("x"), at_least(in("y"), {0, 0})));
  });
  add({ops::maximum}, [](const Facts& in) { return at_least(in("x"), in("y")); });
  add({ops::minimum}, [](const Facts& in) { return at_most(in("x"), in("y")); });
  add({ops::clip}, [](const Facts& in) {
    return at_most(at_least(in("x"), in("alpha", {-HUGE_VAL, -HUGE_VAL})), in("beta", {HUGE_VAL, HUGE_VAL}));
  });
  add({ops::neg}, [](const Facts& in) { return -in("x"); });
  add({ops::abs}, [](const Facts& in) { return absolute(in("x")); });
  add({ops::square}, [](const Facts& in) { return squared(in("x")); });
  add({ops::inverse}, [](const Facts& in) { return Range{1, 1} / in("x"); });
  add({ops::cast}, converted);
  add({ops::dequantize}, [](const Facts& in) { return (in("x") + -in("zero_point")) * in("scale"); });
  add({ops::range_1d}, [](const Facts& in) {
    const Range start = in("start");
    const Range end = in("end");
    return in("step").min > 0 ? Range{start.min, end.max} : hull(start, end);
  });
}

void RangeRules::add_functions() {
  const auto rising = [&](const OpDef& def, double (*function)(double)) {
    add({def}, [function](const Facts& in) { return Range{function(in("x").min), function(in("x").max)}; });
  };
  rising(ops::floor, [](double x) { return std::floor(x); });
  rising(ops::ceil, [](double x) { return std::ceil(x); });
  rising(ops::round, [](double x) { return std::nearbyint(x); });
  rising(ops::sign, [](double x) { return x == 0 ? 0 : std::copysign(1.0, x); });
  rising(ops::sqrt, [](double x) { return std::sqrt(std::max(x, 0.0)); });
  rising(ops::exp, [](double x) { return std::exp(x); });
  rising(ops::log, [](double x) { return std::log(std::max(x, 0.0)); });
  rising(ops::relu, [](double x) { return std::max(x, 0.0); });
  rising(ops::relu6, [](double x) { return std::clamp(x, 0.0, 6.0); });
  add({ops::rsqrt}, [](const Facts& in) { return power(at_least(in("x"), {0, 0}), {-0.5, -0.5}); });
  add({ops::sigmoid, ops::sigmoid_hard, ops::softmax}, [](const Facts&) { return Range{0, 1}; });
  add({ops::sin, ops::cos, ops::tanh, ops::erf, ops::softsign}, [](const Facts&) { return either_sign(1); });
  add({ops::asin, ops::acos, ops::atan}, [](const Facts&) { return either_sign(std::numbers::pi); });
  add({ops::gelu, ops::silu, ops::hard_swish}, [](const Facts& in) { return Range{-0.5, std::max(in("x").max, 0.0)}; });
  add({ops::softplus}, [](const Facts& in) { return Range{0, std::max(in("x").max, 0.0) + 1}; });
}

void RangeRules::add_reductions() {
  add({ops::reduce_sum}, [](const Facts& in) { return in("x") * in.count(); });
  add({ops::reduce_l1_norm, ops::reduce_l2_norm},
      [](const Facts& in) { return with_zero(absolute(in("x")) * in.count()); });
  add({ops::reduce_sum_square}, [](const Facts& in) { return squared(in("x")) * in.count(); });
  add({ops::reduce_prod}, [](const Facts& in) { return multiplied_together(in("x"), in.count()); });
  add({ops::reduce_max, ops::reduce_min, ops::reduce_mean, ops::max_pool}, moved);
  add({ops::reduce_argmax, ops::reduce_argmin, ops::coreml::argsort},
      [](const Facts& in) { return in.positions_along(in.op.axis()); });
  add({ops::topk}, [](const Facts& in) { return in.result == 0 ? in("x") : in.positions_along(in.op.axis()); });
  add({ops::cumsum}, [](const Facts& in) {
    return in("x") * Range{in.op.flag("exclusive") ? 0.0 : 1.0, in.positions_along(in.op.axis()).max + 1};
  });
  add({ops::matmul}, [](const Facts& in) {
    const int64_t depth_axis = in.op.flag("transpose_x") && in.op.rank() > 1 ? -2 : -1;
    return in("x") * in("y") * in.ranges.of(in.op.type().dim(depth_axis));
  });
  add({ops::layer_norm, ops::rms_norm}, [](const Facts& in) {
    const double count = in.ranges.of(product(sublist(in.op.shape(), in.op.axis()))).max;
    return either_sign(std::sqrt(count)) * in("gamma", {1, 1}) + in("beta");
  });
}

void RangeRules::add_data_movement() {
  add({ops::scatter_along_axis, ops::scatter_nd}, scattered);
  add({ops::make_list, ops::list_insert, ops::list_erase, ops::list_read, ops::list_concat, ops::coreml::list_write,
       ops::coreml::list_gather, ops::coreml::lut_to_dense},
      moved);
  add({ops::pad, ops::avg_pool, ops::coreml::make_list, ops::coreml::sparse_to_dense},
      [](const Facts& in) { return with_zero(moved(in)); });
  add({ops::list_length}, [](const Facts& in) { return in.ranges.of(in.op.type().length()); });
  add({ops::shape, ops::non_zero}, [](const Facts& in) {
    Range sizes{0, 0};
    for (const Dim& size : in.op.shape()) sizes = hull(sizes, in.ranges.of(size));
    return sizes;
  });
}

}  // namespace graphmill
