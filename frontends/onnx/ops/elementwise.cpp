#include "frontends/onnx/table.h"
#include "import/promotion.h"
#include "ops/algebra.h"
#include "ops/shaping.h"
#include "support/text.h"

namespace graphmill::from_onnx {
namespace {

/// Before opset 7, the second operand could be lined up with any axis of the first.
Exprs broadcast_operands(const Node& node) {
  const Expr x = node.input(0);
  const Expr y = node.input(1);
  if (node.opset() >= 7 || !node.flag("broadcast") || !node.has("axis")) return {x, y};
  return {x, unsqueezed(y, iota(y.rank(), x.rank() - normal_axis(node.integer("axis"), x.rank())))};
}

Importer binary(const OpDef& def) {
  return [&def](Node& node) { return node.build(def, broadcast_operands(node)); };
}

Expr combine_inputs(const Node& node, const OpDef& def) {
  Expr result = node.input(0);
  for (const Expr& next : node.inputs_from(1)) result = def(result, next);
  return result;
}

Exprs divide(Node& node) {
  const Exprs x = broadcast_operands(node);
  return node.build(is_float(x[x[0].type().is_unknown() ? 1 : 0].dtype()) ? ops::real_div : ops::trunc_div, x);
}

bool survives_cast(const Expr& x, DType dtype) {
  if (!x->constant() || !x->constant()->is_in_memory()) return false;
  const Tensor values = x->constant()->load();
  return values.cast(dtype).cast(values.dtype()) == values;
}

/// The exponent may be of any type, and the result is of the base's.
Expr power(Node& node) {
  const Exprs operands = broadcast_operands(node);
  const Expr& x = operands[0];
  const Expr& y = operands[1];
  if (x.type().is_unknown() || y.type().is_unknown()) return ops::pow(x, y);
  if (holds_all_of(x.dtype(), y.dtype()) || survives_cast(y, x.dtype())) return ops::pow(x, cast_to(y, x.dtype()));
  const DType wide = is_float(x.dtype())   ? common_type(common_type(x.dtype(), DType::Float32), y.dtype())
                     : is_float(y.dtype()) ? DType::Float64
                                           : DType::Int64;
  return cast_to(ops::pow(cast_to(x, wide), cast_to(y, wide)), x.dtype());
}

/// Our `cast` gives the nearest power of two; ONNX's may round up or down instead.
Expr rounded_to_power_of_two(const Expr& x, const std::string& mode) {
  const Expr size = ops::abs(cast_to(x, common_type(x.dtype(), DType::Float32)));
  if (mode == "nearest") return size;
  require(mode == "up" || mode == "down", "the round_mode {} is unknown", quote(mode));
  const Expr nearest = cast_to(ops::cast({size}, {{"dtype", DType::Float8E8M0}, {"saturate", true}}), size.dtype());
  return mode == "up" ? ops::select(nearest < size, nearest * 2, size) : ops::select(nearest > size, nearest / 2, size);
}

Expr cast(const Node& node, DType to) {
  const Expr x =
      to == DType::Float8E8M0 ? rounded_to_power_of_two(node.input(0), node.text("round_mode", "up")) : node.input(0);
  const bool saturates = is_float(to) && bit_width(to) == 8 && node.flag("saturate", true);
  return ops::cast({x}, {{"dtype", to}, {"saturate", saturates}});
}

Expr is_inf(Node& node) {
  const Expr x = node.input(0);
  const bool positive = node.flag("detect_positive", true);
  const bool negative = node.flag("detect_negative", true);
  if (positive && negative) return ops::is_inf(x);
  if (positive || negative) return positive ? x > highest(x.dtype()) : x < lowest(x.dtype());
  return ops::fill(ops::shape(x), false);
}

Expr clip(Node& node) {
  const auto bound = [&](std::size_t position, std::string_view name) {
    return node.has(name) ? Operand(node.real(name)) : node.optional_input(position);
  };
  return ops::clip(node.input(0), bound(1, "min"), bound(2, "max"));
}

Exprs shift(Node& node) {
  const std::string direction = node.text("direction");
  require(direction == "LEFT" || direction == "RIGHT", "the direction {} is unknown", quote(direction));
  return node.build(direction == "LEFT" ? ops::shift_left : ops::shift_right, node.inputs());
}

}  // namespace

void add_elementwise_importers(ImporterTable& table) {
  using Pairs = std::initializer_list<std::pair<const char*, const OpDef&>>;
  // clang-format off
  for (const auto& [name, def] : Pairs{
      {"Abs", ops::abs}, {"Neg", ops::neg}, {"Sign", ops::sign}, {"Reciprocal", ops::inverse}, {"Sqrt", ops::sqrt},
      {"Floor", ops::floor}, {"Ceil", ops::ceil}, {"Round", ops::round},
      {"Exp", ops::exp}, {"Log", ops::log}, {"Erf", ops::erf}, {"IsNaN", ops::is_nan},
      {"Sin", ops::sin}, {"Cos", ops::cos}, {"Tan", ops::tan},
      {"Asin", ops::asin}, {"Acos", ops::acos}, {"Atan", ops::atan},
      {"Sinh", ops::sinh}, {"Cosh", ops::cosh}, {"Tanh", ops::tanh},
      {"Asinh", ops::asinh}, {"Acosh", ops::acosh}, {"Atanh", ops::atanh},
      {"Not", ops::logical_not}, {"Where", ops::select}, {"BitwiseNot", ops::bitwise_not},
      {"BitwiseAnd", ops::bitwise_and}, {"BitwiseOr", ops::bitwise_or}, {"BitwiseXor", ops::bitwise_xor}}) {
    table.direct(name, def);
  }
  for (const auto& [name, def] : Pairs{
      {"Add", ops::add}, {"Sub", ops::sub}, {"Mul", ops::mul},
      {"Equal", ops::equal}, {"Less", ops::less}, {"LessOrEqual", ops::less_equal},
      {"Greater", ops::greater}, {"GreaterOrEqual", ops::greater_equal},
      {"And", ops::logical_and}, {"Or", ops::logical_or}, {"Xor", ops::logical_xor}}) {
    table.add(name, binary(def));
  }
  // clang-format on
  table.add("Div", divide);
  table.add("Pow", power);
  table.add("Mod", [](Node& node) { return node.build(node.flag("fmod") ? ops::trunc_mod : ops::mod, node.inputs()); });
  table.add("BitShift", shift);
  table.add("Sum", [](Node& node) { return combine_inputs(node, ops::add); });
  table.add("Max", [](Node& node) { return combine_inputs(node, ops::maximum); });
  table.add("Min", [](Node& node) { return combine_inputs(node, ops::minimum); });
  table.add("Mean", [](Node& node) { return combine_inputs(node, ops::add) / node.inputs().size(); });
  table.add("Clip", clip);
  table.add("IsInf", is_inf);
  table.add("Identity", [](Node& node) { return node.input(0); });
  table.add("Cast", [](Node& node) { return cast(node, node.dtype("to")); });
  table.add("CastLike", [](Node& node) { return cast(node, node.input(1).dtype()); });
  table.add("BitCast", [](Node& node) { return ops::bitcast({node.input(0)}, {{"dtype", node.dtype("to")}}); });
}

}  // namespace graphmill::from_onnx
