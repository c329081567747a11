#include "frontends/onnx/table.h"
#include "ops/activation.h"
#include "ops/algebra.h"
#include "ops/layout.h"
#include "ops/shaping.h"

// The experimental ops that ONNX withdrew at opset 10, and others that converters leave in its domain.
namespace graphmill::from_onnx {
namespace {

Expr image_scaler(Node& node) {
  const Expr x = node.input(0);
  const Expr bias = node.has("bias") ? cast_to(node.input_or_attribute(1, "bias"), x.dtype()) : Expr();
  return affine(x * node.real("scale", 1), {}, along(bias, 1, 4));
}

/// `border` is left, top, right and bottom. A `scale` is the height and the width, and overrides the last two.
Expr crop(Node& node) {
  const Ints border = node.ints("border");
  const Ints size = node.ints("scale");
  require(border.size() == 4 && (size.empty() || size.size() == 2), "border must have 4 entries, and scale 2");
  for (const int64_t entry : joined(border, size)) require(entry >= 0 && entry <= largest_dim, "cannot crop {}", entry);
  const auto end = [&](std::size_t axis) {
    if (!size.empty()) return border[1 - axis] + size[axis];
    return border[3 - axis] == 0 ? to_the_end : -border[3 - axis];
  };
  return ops::slice_by_index(node.input(0), Ints{border[1], border[0]}, Ints{end(0), end(1)}, Ints{2, 3});
}

Expr constant_fill(Node& node) {
  const Expr x = node.optional_input(0);
  Exprs sizes = !x                            ? node.builder().ints(node.ints("shape"))
                : node.flag("input_as_shape") ? cast_to(x, DType::Int64)
                                              : ops::shape(x);
  if (!node.ints("extra_shape").empty()) sizes.push_back(node.builder().ints(node.ints("extra_shape")));
  return ops::fill(concatenated(sizes, 0), Tensor::scalar(node.real("value", 0), node.dtype("dtype", DType::Float32)));
}

/// alpha * function(beta * x)
Importer stretched(const OpDef& function) {
  return [&function](Node& node) { return function(node.input(0) * node.real("beta")) * node.real("alpha"); };
}

}  // namespace

void add_withdrawn_importers(ImporterTable& table) {
  table.add("Affine", [](Node& node) { return node.input(0) * node.real("alpha", 1) + node.real("beta", 0); });
  table.add("ConstantFill", constant_fill);
  table.add("Crop", crop);
  table.direct("DynamicSlice", ops::slice_by_index);
  table.add("Erfc", [](Node& node) { return 1 - ops::erf(node.input(0)); });
  table.add("ImageScaler", image_scaler);
  table.add("ParametricSoftplus", stretched(ops::softplus));
  table.add("Scale", [](Node& node) { return node.input(0) * node.real("scale", 1); });
  table.add("ScaledTanh", stretched(ops::tanh));
}

}  // namespace graphmill::from_onnx
