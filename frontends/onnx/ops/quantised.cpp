#include "frontends/onnx/ops/quantised.h"

#include "frontends/onnx/table.h"
#include "ops/algebra.h"
#include "ops/integer.h"
#include "ops/linear.h"
#include "ops/quantisation.h"
#include "ops/window.h"

namespace graphmill::from_onnx {
namespace {

/// An attribute that names a type, where 0 is as good as absent.
DType type_or(const Node& node, std::string_view name, DType fallback) {
  return node.integer(name, 0) == 0 ? fallback : node.dtype(name);
}

Attributes granularity(const Node& node) {
  return {{"axis", node.integer("axis", 1)}, {"block_size", node.integer("block_size", 0)}};
}

/// A scale may be of a type that no arithmetic is done in.
DType arithmetic_type(const Expr& scale) {
  return is_float(scale.dtype()) && bit_width(scale.dtype()) >= 16 ? scale.dtype() : DType::Float32;
}

Expr quantize_linear(Node& node) {
  const Expr zero_point = node.optional_input(2);
  const DType division = type_or(node, "precision", arithmetic_type(node.input(1)));
  const DType dtype = zero_point ? zero_point.dtype() : type_or(node, "output_dtype", DType::UInt8);
  return ops::quantize({cast_to(node.input(0), division), cast_to(node.input(1), division), zero_point},
                       joined(granularity(node), {{"dtype", dtype}, {"saturate", node.flag("saturate", true)}}));
}

Expr dequantize_linear(Node& node) {
  const DType result = type_or(node, "output_dtype", arithmetic_type(node.input(1)));
  const DType product = holds_all_of(result, node.input(1).dtype()) ? result : arithmetic_type(node.input(1));
  return cast_to(
      ops::dequantize({node.input(0), cast_to(node.input(1), product), node.optional_input(2)}, granularity(node)),
      result);
}

Expr convolution(const Node& node, const Expr& x, const Expr& weight, const Expr& bias = {}) {
  return ops::conv({x, weight, bias}, joined(window_attributes(node), {{"groups", node.integer("group", 1)}}));
}

Expr conv_integer(Node& node) {
  const Expr x = ops::centred(node.input(0), node.optional_input(2), 1);
  const Expr weight = ops::centred(node.input(1), node.optional_input(3), 0);
  return ops::exactly([&](const Expr& part) { return convolution(node, part, weight); }, x,
                      product(sublist(weight.shape(), 1)));
}

}  // namespace

Expr real_input(const Node& node, std::size_t position, int64_t axis) {
  const Expr scale = cast_to(node.input(position + 1), DType::Float32);
  if (scale.rank() > 1) return ops::centred(node.input(position), node.optional_input(position + 2), axis) * scale;
  return ops::dequantize({node.input(position), scale, node.optional_input(position + 2)}, {{"axis", axis}});
}

Expr quantised_output(const Node& node, const Expr& y, std::size_t position, const Expr& like) {
  const Expr zero_point = node.optional_input(position + 1);
  require(!surely_differ(product(node.input(position).shape()), 1), "the result must have a single scale");
  return ops::quantize({y, cast_to(node.input(position), y.dtype()), zero_point},
                       {{"dtype", (zero_point ? zero_point : like).dtype()}});
}

Expr real_bias(const Expr& bias, const Expr& x_scale, const Expr& weight_scale) {
  return bias ? cast_to(bias, DType::Float32) * cast_to(x_scale * weight_scale, DType::Float32) : bias;
}

Expr real_convolution(const Node& node, const Expr& x) {
  const Expr weight = real_input(node, 3, 0);
  return convolution(node, x, weight, real_bias(node.optional_input(8), node.input(1), node.input(4)));
}

void add_quantised_importers(ImporterTable& table) {
  for (const std::string domain : {"", "com.microsoft."}) {
    table.add(domain + "QuantizeLinear", quantize_linear);
    table.add(domain + "DequantizeLinear", dequantize_linear);
  }
  table.direct("DynamicQuantizeLinear", ops::dynamic_quantize);
  table.direct("MatMulInteger", ops::integer_matmul);
  table.add("ConvInteger", conv_integer);
  table.add("QLinearConv", [](Node& node) {
    return quantised_output(node, real_convolution(node, real_input(node, 0)), 6, node.input(0));
  });
  table.add("QLinearMatMul", [](Node& node) {
    return quantised_output(node, ops::matmul({real_input(node, 0, -2), real_input(node, 3, -1)}), 6, node.input(0));
  });
}

}  // namespace graphmill::from_onnx
