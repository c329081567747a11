#include <numbers>

#include "frontends/pytorch/aten/formula.h"
#include "frontends/pytorch/table.h"
#include "ops/reduction.h"
#include "ops/shaping.h"

namespace graphmill::from_pytorch {
namespace {

using namespace ops;
using enum DType;
using std::numbers::pi;

Importer on_floats(Unary formula) {
  return [formula = std::move(formula)](Node& node) { return formula(floating(node.self())); };
}

/// Integers stay as they are.
Importer rounding(Unary formula) {
  return [formula = std::move(formula)](Node& node) {
    return is_float(node.self().dtype()) ? formula(node.self()) : node.self();
  };
}

/// PyTorch computes 16-bit floats in float32, which matters for a Python number that is outside their range.
DType working_type(Node& node, DType result) {
  const IValue& other = node["other"];
  const bool is_number = other.number_type() || (other.if_tensor() && other.tensor().is_number);
  if (result != Float16 || !is_number) return result;
  const double size = std::abs(node.tensor("other")->scalar().value_or(1));
  return size > highest(Float16) || (size != 0 && size < 0x1p-14) ? Float32 : result;
}

Expr combined(Node& node, const Binary& formula, bool needs_floats = false) {
  const Node::Name other = node.either({"exponent", "values", "other"});
  DType dtype = node.common_type({"self", other});
  if (needs_floats && !is_float(dtype)) dtype = Float32;
  const DType wide = working_type(node, dtype);
  const Expr result = formula(node.tensor("self", wide), node.tensor(other, wide));
  return wide == dtype || result.dtype() == Bool ? result : cast_to(result, dtype);
}

Importer binary(Binary formula) {
  return [formula = std::move(formula)](Node& node) { return combined(node, formula); };
}

Importer binary_on_floats(Binary formula) {
  return [formula = std::move(formula)](Node& node) { return combined(node, formula, true); };
}

/// With another op for bools.
Binary numeric_or(const OpDef& numeric, const OpDef& logical) {
  return [&](const Expr& x, const Expr& y) { return (x.dtype() == Bool ? logical : numeric)(x, y); };
}

Importer logical(const OpDef& def) {
  return [&](Node& node) { return def(node.tensor("self", Bool), node.tensor("other", Bool)); };
}

/// `x` times an argument such as `alpha`.
Expr scaled(Node& node, const Expr& x, Node::Name factor) {
  if (!node.has(factor) || node.tensor(factor)->scalar() == 1) return x;
  return numeric_or(mul, logical_and)(x, node.tensor(factor, x.dtype()));
}

Expr truncated_float(const Expr& x) { return sign(x) * floor(abs(x)); }

Expr has_sign_bit(const Expr& x) { return (x < 0) | (1 / x < 0); }

/// Python's `//`, which for floats is not the floor of the rounded quotient: 1 // 0.1 is 9.
Expr floored_quotient(const Expr& x, const Expr& y) {
  int exponent = 0;
  if (!is_float(x.dtype()) || std::abs(std::frexp(y->scalar().value_or(0), &exponent)) == 0.5) return floor_div(x, y);
  return select(equal(y, 0), x / y, round((x - mod(x, y)) / y));
}

Expr divide(Node& node) {
  constexpr int64_t first_with_true_division = 4;
  const std::string mode = node.text("rounding_mode");
  if (mode == "floor") return combined(node, floored_quotient);
  const bool is_old =
      node.import().format_version < first_with_true_division && node.schema().name.starts_with("aten::div");
  if (mode == "trunc" || (is_old && !is_float(node.common_type({"self", "other"})))) return combined(node, trunc_div);
  require(mode.empty(), "the rounding mode is unknown");
  return combined(node, real_div, true);
}

Expr power(const Expr& x, const Expr& y) {
  if (x.dtype() == Bool) return x | ~y;
  if (y->scalar() == 1 && y.rank() == 0) return x;
  if (is_float(x.dtype()) || y->scalar().value_or(-1) >= 0 || x->scalar().value_or(0) != 0) return pow(x, y);
  // PyTorch's integer 0 to a negative power is 0, as 2's is. Other runtimes leave it undefined.
  return pow(select(equal(x, 0) & (y < 0), 2, x), y);
}

Expr clamp(Node& node) {
  const Exprs operands = node.promoted({"self", "min", "max"});
  const auto is_bound = [](const Expr& bound) { return !bound || bound.rank() == 0; };
  const Expr& x = operands[0];
  const Expr& low = operands[1];
  const Expr& high = operands[2];
  if (is_bound(low) && is_bound(high) && x.dtype() != Bool) return clip(x, low, high);
  const Expr raised = low ? numeric_or(maximum, logical_or)(x, low) : x;
  return high ? numeric_or(minimum, logical_and)(raised, high) : raised;
}

/// Near 0, where the plain formula loses its digits, three terms of the series are exact enough.
Expr near_zero(const Expr& x, const Expr& series, const Expr& plain) {
  return select(abs(x) < (x.dtype() == Float64 ? 1e-4 : 1e-2), series, plain);
}

Expr log_one_plus(const Expr& x) { return near_zero(x, x * (1 - x * (0.5 - x / 3)), log(1 + x)); }

Expr arc_tangent(const Expr& y, const Expr& x) {
  const Expr angle = atan(select(equal(y, 0), y, y / x));
  return select(has_sign_bit(x), select(has_sign_bit(y), angle - pi, angle + pi), angle);
}

Expr log_add_exp(const Expr& x, const Expr& y) {
  return select(is_inf(x) & equal(x, y), x, maximum(x, y) + log_one_plus(exp(-abs(x - y))));
}

Expr logit(Node& node) {
  const double eps = node.real("eps", -1);
  const Expr given = floating(node.self());
  const Expr x = eps < 0 ? given : select(given < eps, eps, minimum(given, 1 - eps));
  return log(x / (1 - x));
}

Expr nan_to_num(Node& node) {
  const Expr x = node.self();
  const double nan = node.real("nan", 0);
  const double high = node.real("posinf", highest(x.dtype()));
  const double low = node.real("neginf", lowest(x.dtype()));
  return is_float(x.dtype())
             ? select(is_nan(x), nan, select(is_inf(x), select(x > 0, x.builder().scalar(high, x.dtype()), low), x))
             : x;
}

Expr is_close(Node& node) {
  const auto close = [&](const Expr& x, const Expr& y) {
    const Expr gap = abs(x - y);
    const Expr verdict = equal(x, y) | (~is_inf(gap) & (gap <= node.real("atol") + abs(y * node.real("rtol"))));
    return node.flag("equal_nan") ? verdict | (is_nan(x) & is_nan(y)) : verdict;
  };
  return combined(node, close, true);
}

Expr is_in(Node& node) {
  node.ignore({"assume_unique"});
  const Exprs x = node.promoted({"self", node.either({"test_elements", "test_element"})});
  const Expr found = reduced(reduce_max, equal(unsqueezed(x[0], {-1}), flattened(x[1])), {-1}, false);
  return node.flag("invert") ? ~found : found;
}

Expr round_to_decimals(Node& node) {
  const int64_t decimals = node.integer("decimals", 0);
  const double unit = std::pow(10.0, std::abs(static_cast<double>(decimals)));
  const Expr x = node.self();
  if (!is_float(x.dtype())) return x;
  return decimals == 0 ? round(x) : decimals > 0 ? round(x * unit) / unit : round(x / unit) * unit;
}

Importer add_scaled(const Binary& combine, bool needs_floats) {
  return [=](Node& node) {
    Exprs x = node.promoted({"self", "tensor1", "tensor2"});
    if (needs_floats) x = map(x, floating);
    return x[0] + combine(scaled(node, x[1], "value"), x[2]);
  };
}

/// The other one, where one is NaN.
Binary skipping_nan(const OpDef& numeric, const OpDef& logical) {
  return [&](const Expr& x, const Expr& y) {
    const Expr plain = numeric_or(numeric, logical)(x, y);
    return is_float(x.dtype()) ? select(is_nan(x), y, select(is_nan(y), x, plain)) : plain;
  };
}

void add_unary(AtenTable& table) {
  table.add("sqrt", on_floats(sqrt));
  table.add("rsqrt", on_floats(rsqrt));
  table.add("exp", on_floats(exp));
  table.add("log", on_floats(log));
  table.add("erf special_erf", on_floats(erf));
  table.add("sin", on_floats(sin));
  table.add("cos", on_floats(cos));
  table.add("tan", on_floats(tan));
  table.add("sinh", on_floats(sinh));
  table.add("cosh", on_floats(cosh));
  table.add("tanh", on_floats(tanh));
  table.add("asin arcsin", on_floats(asin));
  table.add("acos arccos", on_floats(acos));
  table.add("atan arctan", on_floats(atan));
  table.add("asinh arcsinh", on_floats(asinh));
  table.add("acosh arccosh", on_floats(acosh));
  table.add("atanh arctanh", on_floats(atanh));
  table.add("reciprocal", on_floats(inverse));
  table.add("erfc special_erfc", on_floats([](const Expr& x) { return 1 - erf(x); }));
  table.add("special_ndtr", on_floats([](const Expr& x) { return (1 + erf(x * std::sqrt(0.5))) * 0.5; }));
  table.add("exp2 special_exp2", on_floats([](const Expr& x) { return pow(2, x); }));
  table.add("expm1 special_expm1",
            on_floats([](const Expr& x) { return near_zero(x, x * (1 + x * (0.5 + x / 6)), exp(x) - 1); }));
  table.add("log1p special_log1p", on_floats(log_one_plus));
  table.add("log2", on_floats([](const Expr& x) { return log(x) / std::numbers::ln2; }));
  table.add("log10", on_floats([](const Expr& x) { return log(x) / std::numbers::ln10; }));
  table.add("deg2rad", on_floats([](const Expr& x) { return x * (pi / 180); }));
  table.add("rad2deg", on_floats([](const Expr& x) { return x * (180 / pi); }));
  table.add("sinc special_sinc",
            on_floats([](const Expr& x) { return select(equal(x, 0), 1, sin(x * pi) / (x * pi)); }));
  table.add("frac", on_floats([](const Expr& x) { return x - truncated_float(x); }));
  table.add("logit special_logit", logit);

  table.add("floor", rounding(floor));
  table.add("ceil", rounding(ceil));
  table.add("trunc fix", rounding(truncated_float));
  table.add("round", round_to_decimals);
  table.add("abs absolute prim::abs", [](Node& node) { return abs(node.self()); });
  table.add("neg negative", [](Node& node) { return -node.self(); });
  table.add("sign sgn", [](Node& node) { return node.self().dtype() == Bool ? node.self() : sign(node.self()); });
  table.add("square", [](Node& node) {
    return square(node.tensor("self", node.self().dtype() == Bool ? Int64 : node.self().dtype()));
  });
  table.add("nan_to_num", nan_to_num);

  table.add("isnan", on_floats(is_nan));
  table.add("isinf", on_floats(is_inf));
  table.add("isfinite", on_floats([](const Expr& x) { return ~(is_nan(x) | is_inf(x)); }));
  table.add("isposinf", on_floats([](const Expr& x) { return is_inf(x) & (x > 0); }));
  table.add("isneginf", on_floats([](const Expr& x) { return is_inf(x) & (x < 0); }));
  table.add("signbit", on_floats(has_sign_bit));
  table.add("logical_not", [](Node& node) { return ~node.tensor("self", Bool); });
  table.add("bitwise_not",
            [](Node& node) { return (node.self().dtype() == Bool ? logical_not : bitwise_not)(node.self()); });
}

void add_binary(AtenTable& table) {
  table.add("add", [](Node& node) {
    return combined(
        node, [&](const Expr& x, const Expr& y) { return numeric_or(add, logical_or)(x, scaled(node, y, "alpha")); });
  });
  table.add("sub subtract", [](Node& node) {
    return combined(node, [&](const Expr& x, const Expr& y) { return x - scaled(node, y, "alpha"); });
  });
  table.add("rsub", [](Node& node) {
    return combined(node, [&](const Expr& x, const Expr& y) { return y - scaled(node, x, "alpha"); });
  });
  table.add("mul multiply", binary(numeric_or(mul, logical_and)));
  table.add("div divide true_divide", divide);
  table.add("floor_divide", binary(floored_quotient));
  table.add("remainder", binary(mod));
  table.add("fmod", binary(trunc_mod));
  table.add("pow", binary(power));
  table.add("maximum", binary(numeric_or(maximum, logical_or)));
  table.add("minimum", binary(numeric_or(minimum, logical_and)));
  table.add("fmax", binary(skipping_nan(maximum, logical_or)));
  table.add("fmin", binary(skipping_nan(minimum, logical_and)));
  table.add("heaviside",
            binary([](const Expr& x, const Expr& y) { return select(equal(x, 0), y, cast_to(x > 0, x.dtype())); }));
  table.add("atan2 arctan2", binary_on_floats(arc_tangent));
  table.add("hypot", binary_on_floats([](const Expr& x, const Expr& y) { return sqrt(x * x + y * y); }));
  table.add("copysign",
            binary_on_floats([](const Expr& x, const Expr& y) { return select(has_sign_bit(y), -abs(x), abs(x)); }));
  table.add("logaddexp", binary_on_floats(log_add_exp));
  table.add("xlogy special_xlogy", binary_on_floats([](const Expr& x, const Expr& y) {
              return select(equal(x, 0) & ~is_nan(y), 0, x * log(y));
            }));

  table.add("eq", binary(equal));
  table.add("ne not_equal", binary(not_equal));
  table.add("lt less", binary(less));
  table.add("le less_equal", binary(less_equal));
  table.add("gt greater", binary(greater));
  table.add("ge greater_equal", binary(greater_equal));
  table.add("isclose", is_close);
  table.add("isin", is_in);
  table.add("logical_and", logical(logical_and));
  table.add("logical_or", logical(logical_or));
  table.add("logical_xor", logical(logical_xor));
  table.add("bitwise_and __and__", binary(numeric_or(bitwise_and, logical_and)));
  table.add("bitwise_or __or__", binary(numeric_or(bitwise_or, logical_or)));
  table.add("bitwise_xor __xor__", binary(numeric_or(bitwise_xor, logical_xor)));
  table.add("bitwise_left_shift __lshift__", binary(shift_left));
  table.add("bitwise_right_shift __rshift__", binary(shift_right));
}

}  // namespace

void add_elementwise_importers(AtenTable& table) {
  add_unary(table);
  add_binary(table);
  table.add("clamp clip clamp_min clamp_max", clamp);
  table.add("addcmul", add_scaled(mul, false));
  table.add("addcdiv", add_scaled(real_div, true));
  table.add("lerp", [](Node& node) {
    const Exprs x = node.promoted({"self", "end", "weight"});
    return x[0] + x[2] * (x[1] - x[0]);
  });
  table.add("masked_fill", [](Node& node) {
    return select(node.tensor("mask", Bool), node.tensor("value", node.self().dtype()), node.self());
  });
}

}  // namespace graphmill::from_pytorch
