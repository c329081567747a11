#include "ops/shaping.h"

#include "frontends/onnx/table.h"
#include "ops/algebra.h"
#include "ops/reduction.h"

namespace graphmill::from_onnx {
namespace {

Expr constant(Node& node) {
  for (const char* name : {"value_float", "value_floats", "value_int", "value_ints"}) {
    if (node.has(name)) return node.input_or_attribute(0, name);
  }
  require(!node.has("value_string") && !node.has("value_strings"), "strings are not supported");
  return node.builder().constant(node.tensor(node.has("sparse_value") ? "sparse_value" : "value"));
}

Expr constant_of_shape(Node& node) {
  return ops::fill(node.input(0), node.has("value") ? node.tensor("value").reshaped({}) : Tensor::scalar(0.0F));
}

Expr reshape(Node& node) {
  const Expr shape = node.input_or_attribute(1, "shape");
  const bool has_no_zero = shape.type().is_fixed() && std::ranges::all_of(shape->elements(), [](const Dim& size) {
                             return surely_differ(size, 0);
                           });
  return ops::reshape({node.input(0), shape}, {{"copy_zeros", !node.flag("allowzero") && !has_no_zero}});
}

Expr flatten(Node& node) {
  const Expr x = node.input(0);
  const int64_t axis = node.integer("axis", 1);
  if (x.type().has_rank()) {
    const int64_t first = axis == x.rank() ? axis : normal_axis(axis, x.rank());
    const Shape sizes{product(sublist(x.shape(), 0, first)), product(sublist(x.shape(), first))};
    if (sizes[0].is_constant() || sizes[1].is_constant()) return reshaped(x, sizes);
  }
  const Expr shape = ops::shape(x);
  const auto count = [&](int64_t begin, int64_t end) {
    return reduced(ops::reduce_prod, sliced(shape, 0, begin, end), {0});
  };
  return ops::reshape(x, concatenated({count(0, axis), count(axis, to_the_end)}, 0));
}

Expr eye_like(Node& node) {
  const Expr x = node.input(0);
  require(x.rank() == 2, "takes a matrix, not {}", x.type());
  const Expr rows = unsqueezed(positions(node.builder(), x.dim(0)), {1});
  const Expr columns = positions(node.builder(), x.dim(1));
  return cast_to(ops::equal(rows + node.integer("k", 0), columns), node.dtype("dtype", x.dtype()));
}

/// Some exporters give a single axis as a scalar.
Importer with_axes(const OpDef& def) {
  return [&def](Node& node) {
    const Expr axes = node.input_or_attribute(1, "axes");
    return def(node.input(0), axes && axes.type().has_rank() && axes.rank() == 0 ? unsqueezed(axes, {0}) : axes);
  };
}

/// Without axes, it drops those of size 1. Which those are may have been assumed: see Forks.
Exprs squeeze(Node& node) {
  const Expr x = node.input(0);
  const auto is_settled = [](const Dim& size) { return size == 1 || surely_differ(size, 1); };
  if (node.input_or_attribute(1, "axes") || !x.type().has_rank() || std::ranges::all_of(x.shape(), is_settled))
    return with_axes(ops::squeeze)(node);
  Ints axes;
  for (const int64_t axis : iota(0, x.rank())) {
    const std::optional<bool> goes = node.outcome(is_single(x, axis));
    if (!goes) return ops::squeeze(x);
    if (*goes) axes.push_back(axis);
  }
  return squeezed(x, axes);
}

}  // namespace

Expr is_single(const Expr& x, int64_t axis) { return ops::equal(gathered(ops::shape(x), axis, 0), 1); }

void add_shaping_importers(ImporterTable& table) {
  table.add("Constant", constant);
  table.add("ConstantOfShape", constant_of_shape);
  table.add("EyeLike", eye_like);
  table.direct("Range", ops::range_1d);
  table.add("Shape", [](Node& node) {
    return sliced(ops::shape(node.input(0)), 0, node.integer("start", 0), node.integer("end", to_the_end));
  });
  table.add("Size", [](Node& node) { return reduced(ops::reduce_prod, ops::shape(node.input(0)), {0}, false); });
  table.add("Reshape", reshape);
  table.add("Flatten", flatten);
  table.add("Squeeze", squeeze);
  table.add("Unsqueeze", with_axes(ops::expand_dims));
  table.direct("Expand", ops::broadcast_to);
  table.direct("Tile", ops::tile);
}

}  // namespace graphmill::from_onnx
