#include <numbers>

#include "frontends/keras/call.h"
#include "import/promotion.h"
#include "ops/einsum.h"
#include "ops/linear.h"
#include "ops/reduction.h"

// Each op goes by its names in Keras 3, in TensorFlow as Keras 2 records its functions, and as TensorFlow 2.3 and older
// recorded its ops.
namespace graphmill::from_keras {
namespace {

using Unary = std::function<Expr(const Expr&)>;
using Binary = std::function<Expr(const Expr&, const Expr&)>;

Expr as_float(const Expr& x) { return is_float(x.dtype()) ? x : cast_to(x, DType::Float32); }
Expr as_bool(const Expr& x) { return cast_to(x, DType::Bool); }
Expr as_number(const Expr& x) { return x.dtype() == DType::Bool ? cast_to(x, DType::Int32) : x; }

Exprs two_operands(const Call& call) {
  return in_common_type(call, {call.argument(0, "x1"), call.argument(1, "x2 y b bias")});
}

/// None is all of them.
Ints reduced_axes(const Call& call, const Expr& x) {
  const Argument axes = call.argument(1, "axis axes reduction_indices");
  return axes ? axes.ints() : iota(0, x.rank());
}

bool keeps_dims(const Call& call) {
  return call["keepdims"].flag() || call["keep_dims"].flag() || call["node_def"]["attr"]["keep_dims"]["b"].flag();
}

Expr reduce(const Call& call, const OpDef& def, const Expr& x) {
  return call["initial"] ? Expr() : reduced(def, x, reduced_axes(call, x), keeps_dims(call));
}

Expr variance(const Call& call) {
  const Expr x = as_float(call.x());
  return reduce(call, ops::reduce_mean, ops::square(x - reduced(ops::reduce_mean, x, reduced_axes(call, x))));
}

/// Without an axis, Keras 3 works on the flattened tensor and TensorFlow along the first axis.
std::pair<Expr, int64_t> along_one_axis(const Call& call) {
  const Argument axis = call.argument(1, "axis dimension");
  return {axis || !call.is_keras3() ? call.x() : reshaped(call.x(), {-1}), axis.integer(0)};
}

Expr position_of_extreme(const Call& call, const OpDef& def) {
  const auto [x, axis] = along_one_axis(call);
  if (!call["axis"] && keeps_dims(call)) return {};
  const Expr position = def({x}, {{"axis", axis}, {"keep_dims", keeps_dims(call)}});
  return cast_to(position, dtype_named(call["output_type"].text(call.is_keras3() ? "int32" : "int64")));
}

Expr running(const Call& call, const OpDef& def) {
  const auto [x, axis] = along_one_axis(call);
  const Expr terms = call.is_keras3() && call["dtype"] ? cast_to(x, dtype_named(call["dtype"].text())) : as_number(x);
  return def({terms, axis}, {{"exclusive", call["exclusive"].flag()}, {"reverse", call["reverse"].flag()}});
}

Expr clip(Call& call) {
  const Exprs all = in_common_type(
      call, {call.inputs(), call.argument(1, "x_min clip_value_min"), call.argument(2, "x_max clip_value_max")});
  if (all[1].rank() == 0 && all[2].rank() == 0) return ops::clip(all[0], all[1], all[2]);
  return ops::minimum(ops::maximum(all[0], all[1]), all[2]);
}

Expr where(Call& call) {
  if (!call.argument(1, "x1 x")) return {};
  const Exprs choices = in_common_type(call, {call.argument(1, "x1 x"), call.argument(2, "x2 y")});
  return ops::select(as_bool(call.tensor(call.argument(0, "condition"))), choices[0], choices[1]);
}

Expr matmul(Call& call) {
  const Exprs pair = two_operands(call);
  const auto turns = [&](const std::string& side) {
    return call["transpose_" + side].flag() || call["adjoint_" + side].flag();
  };
  return ops::matmul({pair[0], pair[1]}, {{"transpose_x", turns("a")}, {"transpose_y", turns("b")}});
}

Expr einsum(Call& call) {
  const bool starts_with_equation = !call["subscripts"] && !call["equation"];
  if (starts_with_equation && !call.is_keras3()) return {};
  const Exprs operands = in_common_type(call, sublist(call.node.positional, starts_with_equation ? 1 : 0));
  const Argument equation = starts_with_equation ? call.inputs() : call.argument(SIZE_MAX, "subscripts equation");
  return ops::einsum(operands, {{"equation", equation.text()}});
}

void add_unary_ops(Importers& table) {
  const auto add = [&](std::string_view types, const Unary& function) {
    table.add(types, [function](Call& call) { return function(call.x()); });
  };
  const auto add_real = [&](std::string_view types, const Unary& function) {
    add(types, [function](const Expr& x) { return function(as_float(x)); });
  };
  const auto op = [](const OpDef& def) -> Unary { return [&def](const Expr& x) { return def(x); }; };
  add("ops.Abs ops.Absolute tf.math.abs tf.abs tf.raw_ops.Abs", op(ops::abs));
  add("ops.Negative tf.math.negative tf.raw_ops.Neg", op(ops::neg));
  add("ops.Sign tf.math.sign", op(ops::sign));
  add("ops.Square tf.math.square tf.raw_ops.Square", op(ops::square));
  add("ops.LogicalNot tf.math.logical_not", [](const Expr& x) { return ~as_bool(x); });
  add("ops.Copy ops.StopGradient tf.identity tf.stop_gradient tf.convert_to_tensor tf.ensure_shape tf.raw_ops.Identity",
      [](const Expr& x) { return x; });
  add_real("ops.Sqrt tf.math.sqrt tf.raw_ops.Sqrt", op(ops::sqrt));
  add_real("ops.Rsqrt tf.math.rsqrt tf.raw_ops.Rsqrt", op(ops::rsqrt));
  add_real("ops.Reciprocal tf.math.reciprocal", op(ops::inverse));
  add_real("ops.Exp tf.math.exp tf.raw_ops.Exp", op(ops::exp));
  add_real("ops.Log tf.math.log tf.raw_ops.Log", op(ops::log));
  add_real("ops.Erf tf.math.erf", op(ops::erf));
  add_real("ops.Floor tf.math.floor", op(ops::floor));
  add_real("ops.Ceil tf.math.ceil", op(ops::ceil));
  add_real("ops.Sin tf.math.sin", op(ops::sin));
  add_real("ops.Cos tf.math.cos", op(ops::cos));
  add_real("ops.Tan tf.math.tan", op(ops::tan));
  add_real("ops.Sinh tf.math.sinh", op(ops::sinh));
  add_real("ops.Cosh tf.math.cosh", op(ops::cosh));
  add_real("ops.Tanh tf.math.tanh tf.nn.tanh tf.raw_ops.Tanh", op(ops::tanh));
  add_real("ops.Arcsin tf.math.asin", op(ops::asin));
  add_real("ops.Arccos tf.math.acos", op(ops::acos));
  add_real("ops.Arctan tf.math.atan", op(ops::atan));
  add_real("ops.Arcsinh tf.math.asinh", op(ops::asinh));
  add_real("ops.Arccosh tf.math.acosh", op(ops::acosh));
  add_real("ops.Arctanh tf.math.atanh", op(ops::atanh));
  add_real("ops.Isnan tf.math.is_nan", op(ops::is_nan));
  add_real("ops.Isinf tf.math.is_inf", op(ops::is_inf));
  add_real("ops.Isfinite tf.math.is_finite", [](const Expr& x) { return ~(ops::is_nan(x) | ops::is_inf(x)); });
  add_real("ops.Log1p tf.math.log1p", [](const Expr& x) { return ops::log(x + 1); });
  add_real("ops.Expm1 tf.math.expm1", [](const Expr& x) { return ops::exp(x) - 1; });
  add_real("ops.Log2", [](const Expr& x) { return ops::log(x) / std::numbers::ln2; });
  add_real("ops.Log10", [](const Expr& x) { return ops::log(x) / std::numbers::ln10; });
  table.add("ops.Round tf.math.round", [](Call& call) {
    const double unit = std::pow(10, call["decimals"].real(0));
    if (!is_float(call.x().dtype())) return unit >= 1 ? call.x() : Expr();
    return unit == 1 ? ops::round(call.x()) : ops::round(call.x() * unit) / unit;
  });
  table.add("ops.Cast ops.ConvertToTensor tf.cast tf.dtypes.cast", [](Call& call) {
    const Argument dtype = call.is_keras3() ? call["dtype"] : call.node.keywords["dtype"];
    return dtype ? cast_to(call.x(), dtype_named(dtype.text())) : call.x();
  });
}

void add_binary_ops(Importers& table) {
  const auto add = [&](std::string_view types, const Binary& function) {
    table.add(types, [function](Call& call) {
      const Exprs pair = two_operands(call);
      return function(pair[0], pair[1]);
    });
  };
  const auto op = [](const OpDef& def) -> Binary { return [&def](const Expr& a, const Expr& b) { return def(a, b); }; };
  add("ops.Add tf.math.add tf.__operators__.add tf.raw_ops.Add tf.raw_ops.AddV2", op(ops::add));
  add("ops.Subtract tf.math.subtract tf.raw_ops.Sub", op(ops::sub));
  add("ops.Multiply tf.math.multiply tf.raw_ops.Mul", op(ops::mul));
  add("ops.Divide ops.TrueDivide tf.math.truediv tf.math.divide tf.realdiv tf.raw_ops.RealDiv",
      [](const Expr& a, const Expr& b) { return as_float(a) / as_float(b); });
  add("ops.DivideNoNan tf.math.divide_no_nan",
      [](const Expr& a, const Expr& b) { return ops::select(ops::equal(b, 0), 0, as_float(a) / as_float(b)); });
  add("ops.FloorDivide tf.math.floordiv tf.compat.v1.floor_div", op(ops::floor_div));
  add("ops.Mod tf.math.floormod tf.math.mod", op(ops::mod));
  add("ops.Power tf.math.pow tf.raw_ops.Pow", op(ops::pow));
  add("ops.Maximum tf.math.maximum tf.raw_ops.Maximum", op(ops::maximum));
  add("ops.Minimum tf.math.minimum tf.raw_ops.Minimum", op(ops::minimum));
  add("tf.math.squared_difference", [](const Expr& a, const Expr& b) { return ops::square(a - b); });
  add("ops.Equal tf.math.equal tf.__operators__.eq", op(ops::equal));
  add("ops.NotEqual tf.math.not_equal tf.__operators__.ne", op(ops::not_equal));
  add("ops.Less tf.math.less", op(ops::less));
  add("ops.LessEqual tf.math.less_equal", op(ops::less_equal));
  add("ops.Greater tf.math.greater", op(ops::greater));
  add("ops.GreaterEqual tf.math.greater_equal", op(ops::greater_equal));
  add("ops.LogicalAnd tf.math.logical_and", [](const Expr& a, const Expr& b) { return as_bool(a) & as_bool(b); });
  add("ops.LogicalOr tf.math.logical_or", [](const Expr& a, const Expr& b) { return as_bool(a) | as_bool(b); });
  add("ops.LogicalXor tf.math.logical_xor",
      [](const Expr& a, const Expr& b) { return ops::logical_xor(as_bool(a), as_bool(b)); });
  add("ops.Dot", [](const Expr& a, const Expr& b) {
    return a.rank() > 0 && b.rank() > 0 && b.rank() <= 2 ? ops::matmul(a, b) : Expr();
  });
}

void add_reductions(Importers& table) {
  const auto add = [&](std::string_view types, const OpDef& def, const Unary& prepare) {
    table.add(types, [&def, prepare](Call& call) { return reduce(call, def, prepare(call.x())); });
  };
  add("ops.Sum tf.math.reduce_sum tf.raw_ops.Sum", ops::reduce_sum, as_number);
  add("ops.Prod tf.math.reduce_prod", ops::reduce_prod, as_number);
  add("ops.Max ops.Amax tf.math.reduce_max tf.raw_ops.Max", ops::reduce_max, std::identity());
  add("ops.Min ops.Amin tf.math.reduce_min tf.raw_ops.Min", ops::reduce_min, std::identity());
  add("ops.Mean", ops::reduce_mean, as_float);
  add("tf.math.reduce_mean tf.raw_ops.Mean", ops::reduce_mean, std::identity());
  add("ops.Logsumexp tf.math.reduce_logsumexp", ops::reduce_log_sum_exp, as_float);
  table.add("ops.Any tf.math.reduce_any",
            [](Call& call) { return reduce(call, ops::reduce_max, as_float(as_bool(call.x()))) > 0; });
  table.add("ops.All tf.math.reduce_all",
            [](Call& call) { return reduce(call, ops::reduce_min, as_float(as_bool(call.x()))) > 0; });
  table.add("ops.Norm tf.norm tf.compat.v1.norm", [](Call& call) {
    const bool is_euclidean =
        call["ord"].text("euclidean") == "euclidean" || (call["ord"].text() == "2" && call["axis"].ints().size() == 1);
    return is_euclidean ? reduce(call, ops::reduce_l2_norm, as_float(call.x())) : Expr();
  });
  table.add("ops.Var tf.math.reduce_variance", variance);
  table.add("ops.Std tf.math.reduce_std", [](Call& call) { return ops::sqrt(variance(call)); });
  table.add("ops.Moments tf.nn.moments",
            [](Call& call) { return Exprs{reduce(call, ops::reduce_mean, call.x()), variance(call)}; });
  table.add("ops.Argmax tf.math.argmax", [](Call& call) { return position_of_extreme(call, ops::reduce_argmax); });
  table.add("ops.Argmin tf.math.argmin", [](Call& call) { return position_of_extreme(call, ops::reduce_argmin); });
  table.add("ops.Cumsum tf.math.cumsum", [](Call& call) { return running(call, ops::cumsum); });
  table.add("ops.Cumprod tf.math.cumprod", [](Call& call) { return running(call, ops::cumprod); });
  table.add("ops.TopK tf.math.top_k", [](Call& call) {
    const Exprs best = ops::topk.all({call.x(), Ints{call["k"].integer(1)}}, {{"axis", -1}});
    return Exprs{best[0], cast_to(best[1], DType::Int32)};
  });
}

}  // namespace

Exprs in_common_type(const Call& call, const std::vector<Argument>& arguments) {
  const Exprs all = map(arguments, [&](const Argument& argument) { return call.tensor(argument); });
  Exprs strong;
  for (std::size_t i = 0; i < all.size(); ++i) {
    // TensorFlow converts an array to the type of the tensor that it meets, as it does a number.
    if (call.is_keras3() ? !arguments[i].is_weak() : !arguments[i].tensors().empty()) strong.push_back(all[i]);
  }
  require(!all.empty(), "needs an input");
  const auto kind = [](DType dtype) { return is_float(dtype) ? 2 : is_integer(dtype) ? 1 : 0; };
  const DType widest = *common_type(all);
  const DType wanted = common_type(strong).value_or(widest);
  return map(all, [&](const Expr& x) { return cast_to(x, kind(wanted) == kind(widest) ? wanted : widest); });
}

void add_arithmetic_ops(Importers& table) {
  add_unary_ops(table);
  add_binary_ops(table);
  add_reductions(table);
  table.add("ops.Clip tf.clip_by_value", clip);
  table.add("ops.Where tf.where", where);
  table.add("ops.Matmul tf.linalg.matmul", matmul);
  table.add("ops.Einsum tf.einsum", einsum);
}

}  // namespace graphmill::from_keras
