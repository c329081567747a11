#include "frontends/onnx/ops/quantised.h"
#include "frontends/onnx/table.h"
#include "import/layouts.h"
#include "ops/activation.h"
#include "ops/algebra.h"
#include "ops/integer.h"
#include "ops/linear.h"
#include "ops/quantisation.h"
#include "ops/reduction.h"
#include "ops/window.h"
#include "tensor/unpacked.h"

// onnxruntime's own quantised ops.
namespace graphmill::from_onnx {
namespace {

using Formula = Expr (*)(const Node& node, const Expr& x);

/// An op whose first input is quantised, and whose result's scale is at `scale_position`.
Importer on_real_values(Formula formula, std::size_t scale_position = 3) {
  return [=](Node& node) {
    const auto layer = [&](const Expr& x) { return formula(node, x); };
    const Expr x = real_input(node, 0);
    const Expr y = node.flag("channels_last") ? with_channels_last(x, layer) : layer(x);
    return quantised_output(node, y, scale_position, node.input(0));
  };
}

Expr average_pool(const Node& node, const Expr& x) {
  return ops::avg_pool(
      {x}, joined(window_attributes(node), {{"kernel_sizes", node.ints("kernel_shape")},
                                            {"ceil_mode", node.flag("ceil_mode")},
                                            {"exclude_padding_from_average", !node.flag("count_include_pad")}}));
}

Expr softmax(const Node& node, const Expr& x) {
  const int64_t axis = normal_axis(node.integer("axis", -1), x.rank());
  if (node.integer("opset") >= 13) return ops::softmax({x}, {{"axis", axis}});
  return reshaped(ops::softmax(reshaped(x, joined(sublist(x.shape(), 0, axis), {-1}))), x.shape());
}

Expr concat(Node& node) {
  const Exprs parts =
      map(iota(0, std::ssize(node.inputs()) / 3), [&](int64_t i) { return real_input(node, 2 + 3 * i); });
  return quantised_output(node, concatenated(parts, node.integer("axis")), 0, node.input(2));
}

Expr gemm(Node& node) {
  const Expr a = real_input(node, 0);
  const Expr product = ops::matmul({a, real_input(node, 3, node.flag("transB") ? 0 : 1)},
                                   {{"transpose_x", node.flag("transA")}, {"transpose_y", node.flag("transB")}});
  Expr y = affine(product, {}, real_bias(node.optional_input(6), node.input(1), node.input(4)));
  if (node.real("alpha", 1) != 1) y = y * node.real("alpha");
  return node.optional_input(7) ? quantised_output(node, y, 7, node.input(0)) : y;
}

Expr dynamic_quantize_matmul(Node& node) {
  const Exprs a = ops::dynamic_quantize.all({node.input(0)});
  const Expr x = ops::dequantize(a);
  return affine(ops::matmul(x, real_input(node, 1, -1)), {}, node.optional_input(4));
}

Expr matmul_integer_to_float(Node& node) {
  const Expr sums = ops::integer_matmul(node.input(0), node.input(1), node.optional_input(4), node.optional_input(5));
  const Expr scale = cast_to(node.input(2), DType::Float32) * cast_to(node.input(3), DType::Float32);
  return affine(cast_to(cast_to(sums, DType::Float32) * scale, node.input(2).dtype()), {}, node.optional_input(6));
}

/// With the last axis of the uint8 constant `packed` grown to hold its integers of the node's `bits`.
Expr unpacked(const Node& node, const Expr& packed) {
  const int64_t bits = node.integer("bits", 4);
  require(bits == 2 || bits == 4 || bits == 8, "bits must be 2, 4 or 8, not {}", bits);
  require(packed->constant() && packed.dtype() == DType::UInt8 && packed.rank() > 0,
          "its packed operands must be uint8 constants");
  if (bits == 8) return packed;
  const DType dtype = bits == 2 ? DType::UInt2 : DType::UInt4;
  Ints shape = fixed(packed.shape());
  shape.back() *= 8 / bits;
  const Expr result = node.builder().constant(deferred::unpacked(*packed->constant(), dtype, shape));
  result->weight_name = packed->weight_name;
  return result;
}

/// Packed weights with blocks along their last axis. Without zero points, 0 is the middle of their range.
Expr blockwise_weight(const Node& node, const Expr& packed, const Expr& scales, const Expr& packed_zero_points) {
  const Expr steps = unpacked(node, packed);
  const Expr zero_points = packed_zero_points
                               ? sliced(unpacked(node, packed_zero_points), -1, 0, scales.dim(-1))
                               : full(node.builder(), scales.shape(), (highest(steps.dtype()) + 1) / 2, steps.dtype());
  return ops::dequantize({steps, scales, zero_points},
                         {{"axis", steps.rank() - 1}, {"block_size", node.integer("block_size", 128)}});
}

Expr matmul_n_bits(Node& node) {
  require(!node.optional_input(4), "g_idx is not supported; quantise without reordering the inputs");
  const auto by_rows = [&](const Expr& x) { return x ? reshaped(x, {node.integer("N"), -1}) : x; };
  const Expr scales = by_rows(node.input(2));
  const Expr zero_points = by_rows(node.optional_input(3));
  const int64_t block = node.integer("block_size");
  const Dim spare = scales.dim(1) * block - node.integer("K");  // the last block is stored whole
  require(!surely_at_most(spare, -1), "its scales are too few for K and block_size");
  const Expr x = padded(node.input(0), {0}, {spare});
  if (!zero_points || !is_float(zero_points.dtype()))
    return ops::linear(x, blockwise_weight(node, by_rows(node.input(1)), scales, zero_points), node.optional_input(5));
  // A zero point that is no integer is taken off afterwards, times the sum of its block.
  const Expr weight = ops::dequantize({unpacked(node, by_rows(node.input(1))), scales}, {{"block_size", block}});
  const Expr blocks = reshaped(x, joined(sublist(x.shape(), 0, -1), {scales.dim(1), block}));
  const Expr excess = ops::linear(reduced(ops::reduce_sum, blocks, {-1}, false), zero_points * scales);
  return ops::linear(x, weight, node.optional_input(5)) - excess;
}

Expr gather_block_quantized(Node& node) {
  const Expr data = node.input(0);
  const int64_t axis = normal_axis(node.integer("quantize_axis", 1), data.rank());
  const bool is_packed = data.dtype() == DType::UInt8;
  require(!is_packed || axis == data.rank() - 1, "the blocks of uint8 data must lie along its last axis");
  const Expr table = is_packed ? blockwise_weight(node, data, node.input(2), node.optional_input(3))
                               : ops::dequantize({data, node.input(2), node.optional_input(3)},
                                                 {{"axis", axis}, {"block_size", node.integer("block_size", 128)}});
  return gathered(table, node.input(1), node.integer("gather_axis", 0));
}

}  // namespace

void add_microsoft_quantised_importers(ImporterTable& table) {
  const auto add = [&](const std::string& name, Importer importer) {
    table.add("com.microsoft." + name, std::move(importer));
  };
  add("QLinearAdd", on_real_values([](const Node& node, const Expr& x) { return x + real_input(node, 3); }, 6));
  add("QLinearMul", on_real_values([](const Node& node, const Expr& x) { return x * real_input(node, 3); }, 6));
  add("QLinearConv", on_real_values(real_convolution, 6));
  add("QLinearSigmoid", on_real_values([](const Node&, const Expr& x) { return ops::sigmoid(x); }));
  add("QLinearLeakyRelu", on_real_values([](const Node& node, const Expr& x) {
        return ops::leaky_relu({x}, {{"alpha", node.real("alpha", 0.01)}});
      }));
  add("QLinearGlobalAveragePool",
      on_real_values([](const Node&, const Expr& x) { return reduced(ops::reduce_mean, x, iota(2, x.rank())); }));
  add("QLinearAveragePool", on_real_values(average_pool));
  add("QLinearSoftmax", on_real_values(softmax));
  add("QLinearWhere", [](Node& node) {
    return quantised_output(node, ops::select({node.input(0), real_input(node, 1), real_input(node, 4)}), 7,
                            node.input(1));
  });
  add("QLinearConcat", concat);
  add("QGemm", gemm);
  add("DynamicQuantizeMatMul", dynamic_quantize_matmul);
  add("MatMulIntegerToFloat", matmul_integer_to_float);
  add("MatMulNBits", matmul_n_bits);
  add("GatherBlockQuantized", gather_block_quantized);
}

}  // namespace graphmill::from_onnx
