#include "ops/math.h"

#include <cmath>

#include "ops/algebra.h"
#include "ops/pointwise.h"
#include "tensor/deferred.h"
#include "tensor/vector_math.h"

namespace graphmill::ops {
namespace {

using enum Accepts;

DType target_type(const Op& op) { return parse_dtype(op.text("dtype")); }

Overflow overflow(const Op& op) { return op.flag("saturate") ? Overflow::Saturate : Overflow::Allow; }

Types retyped(const Op& op) { return {op.type().with_dtype(target_type(op))}; }

Shape cast_elements(const Op& op) {
  const bool to_bool = target_type(op) == DType::Bool;
  return symbolically([&](const Shape& x) {
    if (!to_bool || x[0] == 0) return x[0];
    return surely_differ(x[0], 0) ? 1 : Dim::unknown();
  })(op);
}

constexpr auto negated = []<class T>(T x) { return std::is_integral_v<T> ? wrapping<std::minus<>>(T{}, x) : -x; };

Expr asinh_by_log(Rewriter& op) {
  // Neither a huge nor a tiny argument may lose its digits.
  const Expr size = abs(op["x"]);
  const Expr unit = maximum(size, 1);
  const Expr large = log(unit) + log(size / unit + sqrt(square(size / unit) + square(1 / unit)));
  const Expr small = minimum(size, 0.5);
  return sign(op["x"]) * select(size < 0.5, atanh(small / sqrt(square(small) + 1)), large);
}

}  // namespace

const OpDef identity{
    .name = "identity",
    .operands = {data("x")},
    .infer = same_type,
    .kernel = [](const Op& op) { return op.tensor(); },
    .decompose = [](Rewriter& op) { return op["x"]; },
    .defer = [](const Op& op) { return op.constant(); },
    .is_elementwise = true,
    .moves_data = true,
};

const OpDef cast{
    .name = "cast",
    .operands = {data("x")},
    .attributes = {required("dtype", ""), {"saturate", false}},
    .infer = retyped,
    .kernel = [](const Op& op) { return op.tensor().cast(target_type(op), overflow(op)); },
    .decompose = [](Rewriter& op) -> Exprs {
      if (!op->flag("saturate")) return {};
      const DType from = op->dtype();
      const DType to = target_type(*op);
      return cast_to(clip(op["x"], std::max(lowest(from), lowest(to)), std::min(highest(from), highest(to))), to);
    },
    .defer = [](const Op& op) { return deferred::cast(op.constant(), target_type(op), overflow(op)); },
    .elements = cast_elements,
    .is_elementwise = true,
};

const OpDef bitcast{
    .name = "bitcast",
    .operands = {data("x")},
    .attributes = {required("dtype", "")},
    .infer =
        [](const Op& op) {
          const DType to = target_type(op);
          require(bit_width(to) == bit_width(op.dtype()) && bit_width(to) >= 8, "cannot read {} as {}", op.dtype(), to);
          return retyped(op);
        },
    .kernel =
        [](const Op& op) {
          return op.tensor().reinterpreted(target_type(op) == DType::Bool ? DType::UInt8 : target_type(op));
        },
    .is_elementwise = true,
};

const OpDef abs = unary<Numbers>("abs", [](auto x) { return std::signbit(x) ? negated(x) : x; },
                                 {.elements = symbolically([](const Shape& x) { return max(x[0], -x[0]); })});
const OpDef neg = unary<Numbers>("neg", negated,
                                 {.decompose = [](Rewriter& op) { return op["x"] * -1; },
                                  .elements = symbolically([](const Shape& x) { return -x[0]; })});
const OpDef sign = unary<Numbers>(
    "sign", []<class T>(T x) { return x == 0 || std::isnan(x) ? x : static_cast<T>(std::signbit(x) ? -1 : 1); });
const OpDef square =
    pointwise("square", {data("x")}, Numbers, {.decompose = [](Rewriter& op) { return op["x"] * op["x"]; }});

const OpDef floor = unary<Floats>("floor", [](auto x) { return std::floor(x); });
const OpDef ceil = unary<Floats>("ceil", [](auto x) { return std::ceil(x); });
const OpDef round = unary<Floats>("round", [](auto x) { return std::nearbyint(x); });

const OpDef sqrt = unary<Floats>("sqrt", [](auto x) { return std::sqrt(x); });
const OpDef rsqrt =
    pointwise("rsqrt", {data("x")}, Floats, {.decompose = [](Rewriter& op) { return inverse(sqrt(op["x"])); }});
const OpDef inverse =
    pointwise("inverse", {data("x")}, Floats, {.decompose = [](Rewriter& op) { return 1 / op["x"]; }});
const OpDef exp = unary<Floats>("exp", [](auto x) { return std::exp(x); });
const OpDef log = unary<Floats>("log", [](auto x) { return std::log(x); });
const OpDef erf = unary_loop<Floats>("erf", [](auto in, auto out, int64_t count) { erf_of(in, out, count); });

const OpDef sin = unary<Floats>("sin", [](auto x) { return std::sin(x); });
const OpDef cos = unary<Floats>("cos", [](auto x) { return std::cos(x); });
const OpDef tan = unary<Floats>("tan", [](auto x) { return std::tan(x); });
const OpDef asin = unary<Floats>("asin", [](auto x) { return std::asin(x); });
const OpDef acos = unary<Floats>("acos", [](auto x) { return std::acos(x); });
const OpDef atan = unary<Floats>("atan", [](auto x) { return std::atan(x); });
const OpDef sinh = unary<Floats>("sinh", [](auto x) { return std::sinh(x); });
const OpDef cosh = unary<Floats>("cosh", [](auto x) { return std::cosh(x); });
const OpDef tanh = unary<Floats>("tanh", [](auto x) { return std::tanh(x); });
const OpDef asinh = unary<Floats>("asinh", [](auto x) { return std::asinh(x); }, {.decompose = asinh_by_log});
const OpDef acosh = unary<Floats>("acosh", [](auto x) { return std::acosh(x); }, {.decompose = [](Rewriter& op) {
                                    const Expr x = op["x"];
                                    return log(x + sqrt(x + 1) * sqrt(x - 1));
                                  }});
const OpDef atanh = unary<Floats>("atanh", [](auto x) { return std::atanh(x); });

const OpDef is_nan = pointwise("is_nan", {data("x")}, Floats,
                               {.infer = shaped(DType::Bool, broadcast_shape),
                                .decompose = [](Rewriter& op) { return not_equal(op["x"], op["x"]); }});
const OpDef is_inf = pointwise("is_inf", {data("x")}, Floats,
                               {.infer = shaped(DType::Bool, broadcast_shape),
                                .decompose = [](Rewriter& op) { return abs(op["x"]) > highest(op->dtype()); }});

void add_math_ops(OpTable& table) {
  table.add("math", {identity, cast,  bitcast, abs,  neg,  sign,  square, floor, ceil,   round,
                     sqrt,     rsqrt, inverse, exp,  log,  erf,   sin,    cos,   tan,    asin,
                     acos,     atan,  sinh,    cosh, tanh, asinh, acosh,  atanh, is_nan, is_inf});
}

}  // namespace graphmill::ops
