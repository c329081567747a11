#include "ops/arithmetic.h"

#include <cmath>

#include "ops/algebra.h"
#include "ops/pointwise.h"
#include "tensor/deferred.h"

namespace graphmill::ops {
namespace {

using enum Accepts;

constexpr auto truncated_quotient = []<class T>(T x, T y) -> T {
  if constexpr (std::is_floating_point_v<T>) {
    return std::trunc(x / y);
  } else {
    require(y != 0, "an integer is divided by zero");
    return std::is_signed_v<T> && y == T(-1) ? wrapping<std::minus<>>(T{}, x) : x / y;  // lowest / -1 would trap
  }
};

constexpr auto truncated_remainder = []<class T>(T x, T y) -> T {
  if constexpr (std::is_floating_point_v<T>) {
    return std::fmod(x, y);
  } else {
    return wrapping<std::minus<>>(x, wrapping<std::multiplies<>>(truncated_quotient(x, y), y));
  }
};

/// Whether rounding down gives another quotient than truncating.
constexpr auto rounds_lower = [](auto remainder, auto y) {
  return remainder != 0 && std::signbit(remainder) != std::signbit(y);
};

constexpr auto floored_quotient = []<class T>(T x, T y) -> T {
  if constexpr (std::is_floating_point_v<T>) {
    return std::floor(x / y);
  } else {
    return truncated_quotient(x, y) - (rounds_lower(truncated_remainder(x, y), y) ? 1 : 0);
  }
};

constexpr auto floored_remainder = []<class T>(T x, T y) -> T {
  const T remainder = truncated_remainder(x, y);
  return rounds_lower(remainder, y) ? remainder + y : remainder;
};

constexpr auto power = []<class T>(T x, T y) -> T {
  if constexpr (std::is_floating_point_v<T>) {
    return y == 2 ? x * x : std::pow(x, y);
  } else {
    if (std::signbit(y) && x != 1 && x != T(-1)) return 0;
    std::uint64_t result = 1;
    for (std::uint64_t base = x, bits = y; bits != 0; bits /= 2, base *= base) result *= bits % 2 == 1 ? base : 1;
    return static_cast<T>(result);
  }
};

Dim symbolic_remainder(const Shape& x) { return x[0] - x[0] / x[1] * x[1]; }

bool are_natural(const Shape& x) { return surely_at_most(0, x[0]) && surely_at_most(0, x[1]); }

/// A weight times a single value or a vector along one of its axes.
std::optional<Constant> scaled_weight(const Op& op) {
  const auto [factors, weight] = std::minmax({op.constant("x"), op.constant("y")},
                                             [](const auto& a, const auto& b) { return a.size() < b.size(); });
  const auto varying = std::ranges::find(factors.shape(), factors.size());
  const bool is_vector = factors.size() == 1 || varying != factors.shape().end();
  if (!is_float(weight.dtype()) || !is_vector || weight.size() == 0 || weight.shape() != result_shape(op))
    return std::nullopt;
  return deferred::scaled(weight, weight.rank() - (factors.shape().end() - varying), factors.load());
}

Expr trunc_div_by_floor(Rewriter& op) {
  const Expr x = op["x"];
  const Expr y = op["y"];
  return is_unsigned(x.dtype()) ? floor_div(x, y) : floor_div(abs(x), abs(y)) * sign(x) * sign(y);
}

Expr trunc_mod_by_floor(Rewriter& op) {
  const Expr x = op["x"];
  return is_unsigned(x.dtype()) ? mod(x, op["y"]) : mod(abs(x), abs(op["y"])) * sign(x);
}

Expr clip_by_extremes(Rewriter& op) {
  const auto bound = [&](std::string_view name) { return reshaped(op[name], {}); };
  const Expr raised = op["alpha"] ? maximum(op["x"], bound("alpha")) : op["x"];
  return op["beta"] ? minimum(raised, bound("beta")) : raised;
}

}  // namespace

const OpDef add =
    binary<Numbers>("add", wrapping<std::plus<>>,
                    {.elements = symbolically([](const Shape& x) { return x[0] + x[1]; }), .is_commutative = true});
const OpDef sub = binary<Numbers>("sub", wrapping<std::minus<>>,
                                  {.elements = symbolically([](const Shape& x) { return x[0] - x[1]; })});
const OpDef mul = binary<Numbers>("mul", wrapping<std::multiplies<>>,
                                  {.defer = scaled_weight, .elements = symbolically(product), .is_commutative = true});
const OpDef real_div = binary<Floats>("real_div", [](auto x, auto y) { return x / y; });
const OpDef pow = binary<Numbers>("pow", power);

const OpDef floor_div = binary<Numbers>("floor_div", floored_quotient,
                                        {.elements = symbolically([](const Shape& x) { return x[0] / x[1]; })});
const OpDef mod =
    binary<Numbers>("mod", floored_remainder,
                    {.decompose = [](Rewriter& op) { return op["x"] - floor_div(op["x"], op["y"]) * op["y"]; },
                     .elements = symbolically(symbolic_remainder)});
const OpDef trunc_div = binary<Numbers>(
    "trunc_div", truncated_quotient,
    {.decompose = trunc_div_by_floor,
     .elements = symbolically([](const Shape& x) { return are_natural(x) ? x[0] / x[1] : Dim::unknown(); })});
const OpDef trunc_mod = binary<Numbers>(
    "trunc_mod", truncated_remainder,
    {.decompose = trunc_mod_by_floor,
     .elements = symbolically([](const Shape& x) { return are_natural(x) ? symbolic_remainder(x) : Dim::unknown(); })});

const OpDef maximum =
    binary<Numbers>("maximum", greater_of,
                    {.elements = symbolically([](const Shape& x) { return max(x[0], x[1]); }), .is_commutative = true});
const OpDef minimum =
    binary<Numbers>("minimum", lesser_of,
                    {.elements = symbolically([](const Shape& x) { return min(x[0], x[1]); }), .is_commutative = true});

const OpDef clip = pointwise("clip", {data("x"), maybe(data("alpha")), maybe(data("beta"))}, Numbers,
                             {.infer =
                                  [](const Op& op) {
                                    expect_single(op, "alpha");
                                    expect_single(op, "beta");
                                    return same_type(op);
                                  },
                              .decompose = clip_by_extremes});

void add_arithmetic_ops(OpTable& table) {
  table.add("arithmetic", {add, sub, mul, real_div, pow, floor_div, mod, trunc_div, trunc_mod, maximum, minimum, clip});
}

}  // namespace graphmill::ops
