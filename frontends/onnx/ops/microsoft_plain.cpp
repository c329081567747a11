#include "frontends/onnx/table.h"
#include "import/layouts.h"
#include "ops/coordinates.h"
#include "ops/formulas/matrices.h"
#include "ops/linear.h"
#include "ops/reduction.h"
#include "ops/selection.h"
#include "ops/shaping.h"
#include "ops/window.h"

// onnxruntime's forerunners of ONNX's ops, and its other plain arithmetic.
namespace graphmill::from_onnx {
namespace {

Expr range(Node& node) {
  const auto scalar = [&](std::size_t position) { return reshaped(node.input(position), {}); };
  return ops::range_1d(scalar(0), scalar(1), node.optional_input(2) ? Operand(scalar(2)) : Operand(1));
}

Exprs unique(Node& node) {
  const Exprs results = node.build(ops::unique, {node.input(0)}, {{"sorted", false}});
  return {results[0], results[2], results[3]};
}

Expr distances(Node& node) {
  const std::string metric = node.text("metric", "sqeuclidean");
  require(metric == "sqeuclidean" || metric == "euclidean", "the metric {:?} is not supported", metric);
  const Expr differences = unsqueezed(node.input(0), {1}) - node.input(1);
  return reduced(metric == "euclidean" ? ops::reduce_l2_norm : ops::reduce_sum_square, differences, {2}, false);
}

Expr unfold(Node& node) {
  const Expr x = node.input(0);
  const int64_t axis = normal_axis(node.integer("dim", -1), x.rank());
  const int64_t size = node.integer("size");
  const int64_t step = node.integer("step", 1);
  require(size > 0 && step > 0, "size and step must be positive");
  const Expr starts = positions(node.builder(), (x.dim(axis) - size) / step + 1) * step;
  return moved_axis(gathered(x, unsqueezed(starts, {1}) + positions(node.builder(), size), axis), axis + 1, -1);
}

Expr channels_last_max_pool(Node& node) {
  const Attributes geometry{{"kernel_sizes", node.ints("kernel_shape")}, {"ceil_mode", node.flag("ceil_mode")}};
  return with_channels_last(
      node.input(0), [&](const Expr& x) { return ops::max_pool({x}, joined(window_attributes(node), geometry)); });
}

Expr matmul_of_shorts(Node& node) {
  const bool is_signed = !is_unsigned(node.input(0).dtype()) || !is_unsigned(node.input(1).dtype());
  const DType sums = is_signed ? DType::Int32 : DType::UInt32;
  return ops::matmul(cast_to(node.input(0), sums), cast_to(node.input(1), sums));
}

}  // namespace

void add_microsoft_plain_importers(ImporterTable& table) {
  const auto add = [&](const std::string& name, Importer importer) {
    table.add("com.microsoft." + name, std::move(importer));
  };
  for (const char* name : {"GatherND", "GridSample", "Pad", "Trilu"}) add(name, *table.find(name));
  add("TransposeMatMul", *table.find("com.microsoft.FusedMatMul"));
  add("CDist", distances);
  add("ExpandDims", [](Node& node) { return ops::expand_dims(node.input(0), reshaped(node.input(1), {1})); });
  add("Inverse", [](Node& node) { return formulas::matrix_inverse(node.input(0)); });
  add("MatMulInteger16", matmul_of_shorts);
  add("NhwcMaxPool", channels_last_max_pool);
  add("Range", range);
  add("UnfoldTensor", unfold);
  add("Unique", unique);
}

}  // namespace graphmill::from_onnx
