#include "ops/logic.h"

#include "ops/algebra.h"
#include "ops/pointwise.h"

namespace graphmill::ops {
namespace {

using enum Accepts;

Dim verdict(bool surely_true, bool surely_false) { return surely_true ? 1 : surely_false ? 0 : Dim::unknown(); }
Dim are_equal(const Dim& x, const Dim& y) { return verdict(x == y, surely_differ(x, y)); }
Dim is_at_most(const Dim& x, const Dim& y) { return verdict(surely_at_most(x, y), surely_at_most(y + 1, x)); }

template <class Compare>
OpDef comparison(std::string name, Dim (*symbolic)(const Shape&), bool is_commutative = false) {
  return binary<Any>(std::move(name), Compare(),
                     {.infer = shaped(DType::Bool, broadcast_shape),
                      .elements = symbolically(symbolic),
                      .is_commutative = is_commutative});
}

/// Bit by bit, for a target that has only arithmetic.
OpDef::Decomposition by_each_bit(Expr (*combine)(const Expr& x, const Expr& y)) {
  return [combine](Rewriter& op) {
    const int bits = bit_width(op->dtype());
    Expr x = op["x"];
    Expr y = op["y"];
    Expr result;
    for (int bit = 0; bit < bits; ++bit) {
      const Expr x_rest = floor_div(x, 2);
      const Expr y_rest = floor_div(y, 2);
      const bool is_sign = bit == bits - 1 && !is_unsigned(op->dtype());
      const Tensor weight = Tensor::scalar(std::ldexp(is_sign ? -1.0 : 1.0, bit), op->dtype());
      result = affine(combine(x - x_rest * 2, y - y_rest * 2), op.constant(weight), result);
      x = x_rest;
      y = y_rest;
    }
    return result;
  };
}

/// 2 to the power of a shift, which wraps to 0 past the type's width and below 0.
Expr power_of_two(const Expr& shift) {
  const int bits = bit_width(shift.dtype());
  const Tensor powers =
      Tensor::vector(map(iota(0, bits + 1), [&](int64_t bit) { return bit < bits ? std::uint64_t{1} << bit : 0; }));
  const Expr place = is_unsigned(shift.dtype()) ? minimum(shift, bits) : select(shift < 0, bits, minimum(shift, bits));
  return gathered(shift.builder().constant(powers.cast(shift.dtype())), cast_to(place, DType::Int64), 0);
}

Tensor select_kernel(const Op& op) {
  const Ints shape = result_shape(op);
  const Tensor picks = broadcast(op.tensor("cond"), shape);
  const auto spread = [&](std::string_view name) { return broadcast(op.tensor(name), shape).reshaped({picks.size()}); };
  Ints offsets = iota(0, picks.size());
  for (int64_t& offset : offsets) offset += picks.data<bool>()[offset] ? 0 : picks.size();
  return gathered(concatenated({spread("a"), spread("b")}, 0), offsets, 1, shape);
}

}  // namespace

const OpDef equal = comparison<std::equal_to<>>("equal", [](const Shape& x) { return are_equal(x[0], x[1]); }, true);
const OpDef not_equal =
    comparison<std::not_equal_to<>>("not_equal", [](const Shape& x) { return 1 - are_equal(x[0], x[1]); }, true);
const OpDef less = comparison<std::less<>>("less", [](const Shape& x) { return 1 - is_at_most(x[1], x[0]); });
const OpDef less_equal =
    comparison<std::less_equal<>>("less_equal", [](const Shape& x) { return is_at_most(x[0], x[1]); });
const OpDef greater = comparison<std::greater<>>("greater", [](const Shape& x) { return 1 - is_at_most(x[0], x[1]); });
const OpDef greater_equal =
    comparison<std::greater_equal<>>("greater_equal", [](const Shape& x) { return is_at_most(x[1], x[0]); });

const OpDef logical_not = unary<Bools>("logical_not", std::logical_not(),
                                       {.elements = symbolically([](const Shape& x) { return 1 - x[0]; })});
const OpDef logical_and = binary<Bools>("logical_and", std::logical_and(), {.is_commutative = true});
const OpDef logical_or = binary<Bools>("logical_or", std::logical_or(), {.is_commutative = true});
const OpDef logical_xor = binary<Bools>("logical_xor", std::not_equal_to(), {.is_commutative = true});

const OpDef bitwise_not =
    pointwise("bitwise_not", {data("x")}, Integers, {.decompose = [](Rewriter& op) { return -1 - op["x"]; }});
const OpDef bitwise_and = binary<Integers>(
    "bitwise_and", std::bit_and(),
    {.decompose = by_each_bit([](const Expr& x, const Expr& y) { return x * y; }), .is_commutative = true});
const OpDef bitwise_or = binary<Integers>(
    "bitwise_or", std::bit_or(),
    {.decompose = by_each_bit([](const Expr& x, const Expr& y) { return maximum(x, y); }), .is_commutative = true});
const OpDef bitwise_xor =
    binary<Integers>("bitwise_xor", std::bit_xor(),
                     {.decompose = by_each_bit([](const Expr& x, const Expr& y) { return maximum(x, y) - x * y; }),
                      .is_commutative = true});

const OpDef shift_left = binary<Integers>(
    "shift_left", []<class T>(T x, T y) { return static_cast<std::uint64_t>(y) < 64 ? static_cast<T>(x << y) : T{}; },
    {.decompose = [](Rewriter& op) { return op["x"] * power_of_two(op["y"]); }});
const OpDef shift_right = binary<Integers>(
    "shift_right", []<class T>(T x, T y) { return static_cast<std::uint64_t>(y) < 64 ? x >> y : x >> 63 >> 1; },
    {.decompose = [](Rewriter& op) {
      const Expr divisor = power_of_two(op["y"]);
      return select(divisor > 0, floor_div(op["x"], maximum(divisor, 1)),
                    clip(op["x"], is_unsigned(op->dtype()) ? 0 : -1, 0));
    }});

const OpDef select = pointwise("select", {mask("cond"), data("a"), data("b")}, Any,
                               {.infer = [](const Op& op) { return shaped(op.dtype("a"), broadcast_shape)(op); },
                                .kernel = select_kernel,
                                .elements = symbolically([](const Shape& x) {
                                  return x[0] == 1 || x[1] == x[2] ? x[1] : x[0] == 0 ? x[2] : Dim::unknown();
                                }),
                                .moves_data = true});

void add_logic_ops(OpTable& table) {
  table.add("logic", {equal, not_equal, less, less_equal, greater, greater_equal, logical_not, logical_and, logical_or,
                      logical_xor, bitwise_not, bitwise_and, bitwise_or, bitwise_xor, shift_left, shift_right, select});
}

}  // namespace graphmill::ops
