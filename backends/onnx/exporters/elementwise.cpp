#include "backends/onnx/exporters.h"
#include "lower/non_negative.h"
#include "ops/activation.h"
#include "ops/algebra.h"

namespace graphmill::to_onnx {
namespace {

NodeSpec on_integers(const Op& op, NodeSpec node) {
  object_unless(!is_float(op.dtype()), "ONNX has this only for integers");
  return node;
}

NodeSpec floor_div(const Op& op, int64_t /*opset*/) {
  NodeSpec quotient{"Div", inputs_of(op)};
  if (is_float(op.dtype())) return {"Floor", {quotient}};
  if (lowering::is_non_negative(*op.operand(0)) && lowering::is_non_negative(*op.operand(1))) return quotient;
  // The two remainders differ where truncating gives one too many.
  const NodeSpec agree{.type = "Equal",
                       .inputs = {NodeSpec{"Mod", inputs_of(op)},
                                  NodeSpec{"Sub", {op.operand(0), NodeSpec{"Mul", {quotient, op.operand(1)}}}}},
                       .dtype = DType::Bool};
  return {"Sub", {quotient, Input(NodeSpec{"Not", {agree}}).as(op.dtype())}};
}

NodeSpec cast(const Op& op, int64_t /*opset*/) {
  const DType to = op.result().dtype();
  // onnxruntime merges this cast with the one before, even if that one truncates or wraps.
  const Op* before = op.operand(0)->producer();
  if (to == DType::Bool && before && before->is(ops::cast) && is_integer(op.dtype()) &&
      !holds_all_of(op.dtype(), before->dtype())) {
    const Inputs sides{Input(op.operand(0)).as(DType::Int64), Tensor(DType::Int64, {})};
    return {"Not", {NodeSpec{.type = "Equal", .inputs = sides, .dtype = DType::Bool}}};
  }
  NodeSpec node{"Cast", inputs_of(op), {{"to", element_type(to)}}};
  if (to == DType::Float8E8M0) node.with("round_mode", "nearest", "up");
  if (is_float(to) && bit_width(to) == 8) return node.with("saturate", op.flag("saturate"), true);
  object_unless(!op.flag("saturate") || to == DType::Float4E2M1, "ONNX saturates only to 8-bit floats");
  return node;
}

/// onnxruntime has no Where for bool.
NodeSpec select(const Op& op, int64_t /*opset*/) {
  if (!op.result().type().holds(DType::Bool)) return {"Where", inputs_of(op)};
  const Input condition = op.operand("cond");
  return {"Or",
          {NodeSpec{"And", {condition, op.operand("a")}},
           NodeSpec{"And", {NodeSpec{"Not", {condition}}, op.operand("b")}}}};
}

NodeSpec prelu(const Op& op, int64_t /*opset*/) {
  object_unless(op.rank("alpha") <= op.rank(), "the slope has more axes than x");
  for (const int64_t axis : iota(-op.rank("alpha"), 0)) {
    const Dim& size = op.type("alpha").dim(axis);
    object_unless(size == 1 || size == op.type().dim(axis) || surely_differ(op.type().dim(axis), 1),
                  "the slope may be larger than x");
  }
  return {"PRelu", inputs_of(op)};
}

Exporter shift(const char* direction) {
  return [direction](const Op& op, int64_t) { return NodeSpec{"BitShift", inputs_of(op), {{"direction", direction}}}; };
}

}  // namespace

void add_elementwise_exporters(ExporterTable& table) {
  // clang-format off
  for (const auto& [def, type] : std::initializer_list<std::pair<const OpDef&, const char*>>{
      {ops::identity, "Identity"}, {ops::abs, "Abs"}, {ops::neg, "Neg"}, {ops::sign, "Sign"},
      {ops::floor, "Floor"}, {ops::ceil, "Ceil"}, {ops::round, "Round"},
      {ops::sqrt, "Sqrt"}, {ops::inverse, "Reciprocal"}, {ops::exp, "Exp"}, {ops::log, "Log"}, {ops::erf, "Erf"},
      {ops::sin, "Sin"}, {ops::cos, "Cos"}, {ops::tan, "Tan"},
      {ops::asin, "Asin"}, {ops::acos, "Acos"}, {ops::atan, "Atan"},
      {ops::sinh, "Sinh"}, {ops::cosh, "Cosh"}, {ops::tanh, "Tanh"},
      {ops::asinh, "Asinh"}, {ops::acosh, "Acosh"}, {ops::atanh, "Atanh"},
      {ops::is_nan, "IsNaN"}, {ops::is_inf, "IsInf"},
      {ops::add, "Add"}, {ops::sub, "Sub"}, {ops::mul, "Mul"}, {ops::real_div, "Div"}, {ops::pow, "Pow"},
      {ops::maximum, "Max"}, {ops::minimum, "Min"},
      {ops::equal, "Equal"}, {ops::less, "Less"}, {ops::less_equal, "LessOrEqual"},
      {ops::greater, "Greater"}, {ops::greater_equal, "GreaterOrEqual"},
      {ops::logical_not, "Not"}, {ops::logical_and, "And"}, {ops::logical_or, "Or"}, {ops::logical_xor, "Xor"},
      {ops::bitwise_not, "BitwiseNot"}, {ops::bitwise_and, "BitwiseAnd"},
      {ops::bitwise_or, "BitwiseOr"}, {ops::bitwise_xor, "BitwiseXor"},
      {ops::relu, "Relu"}, {ops::sigmoid, "Sigmoid"}, {ops::silu, "Swish"}, {ops::mish, "Mish"},
      {ops::softplus, "Softplus"}, {ops::softsign, "Softsign"},
      {ops::hard_swish, "HardSwish"}, {ops::sigmoid_hard, "HardSigmoid"},
      {ops::leaky_relu, "LeakyRelu"}, {ops::thresholded_relu, "ThresholdedRelu"},
      {ops::elu, "Elu"}, {ops::celu, "Celu"}, {ops::selu, "Selu"},
      {ops::softmax, "Softmax"}, {ops::log_softmax, "LogSoftmax"}}) {
    table.direct(def, type);
  }
  // clang-format on
  table.add(ops::not_equal, [](const Op& op, int64_t) {
    return NodeSpec{"Not", {NodeSpec{.type = "Equal", .inputs = inputs_of(op), .dtype = DType::Bool}}};
  });
  table.add(ops::trunc_div, [](const Op& op, int64_t) { return on_integers(op, {"Div", inputs_of(op)}); });
  table.add(ops::floor_div, floor_div);
  table.add(ops::mod, [](const Op& op, int64_t) { return on_integers(op, {"Mod", inputs_of(op)}); });
  table.add(ops::trunc_mod, [](const Op& op, int64_t) { return NodeSpec{"Mod", inputs_of(op), {{"fmod", 1}}}; });
  table.add(ops::shift_left, shift("LEFT"));
  table.add(ops::shift_right, shift("RIGHT"));
  table.add(ops::clip, [](const Op& op, int64_t) {
    return NodeSpec{"Clip", {op.operand("x"), scalar(op, "alpha"), scalar(op, "beta")}};
  });
  table.add(ops::select, select);
  table.add(ops::cast, cast);
  table.add(ops::bitcast, [](const Op& op, int64_t) {
    return NodeSpec{"BitCast", inputs_of(op), {{"to", element_type(op.result().dtype())}}};
  });
  table.add(ops::prelu, prelu);
  table.add(ops::gelu, [](const Op& op, int64_t) {
    return NodeSpec{"Gelu", inputs_of(op)}.with("approximate", op.text("mode") == "EXACT" ? "none" : "tanh", "none");
  });
}

}  // namespace graphmill::to_onnx
