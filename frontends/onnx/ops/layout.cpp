#include "ops/layout.h"

#include "frontends/onnx/table.h"
#include "ops/algebra.h"
#include "ops/indexing.h"
#include "ops/shaping.h"
#include "support/text.h"

namespace graphmill::from_onnx {
namespace {

Expr transpose(Node& node) {
  const Expr x = node.input(0);
  const Ints perm =
      node.has("perm") ? node.ints("perm") : map(iota(0, x.rank()), [&](int64_t axis) { return x.rank() - 1 - axis; });
  return ops::transpose({x}, {{"perm", perm}});
}

/// All are equal, but for the last, which may be shorter.
Expr equal_parts(const Expr& x, int64_t axis, int64_t count) {
  if (x.type().has_rank() && x.dim(axis).is_constant()) {
    const int64_t each = ceil_div(x.dim(axis), count).value();
    return x.builder().ints(joined(Ints(count - 1, each), {x.dim(axis).value() - each * (count - 1)}));
  }
  const Expr size = gathered(ops::shape(x), Ints{axis}, 0);
  const Expr part = ops::floor_div(size + (count - 1), count);
  Exprs parts(count, part);
  parts.back() = size - part * (count - 1);
  return concatenated(parts, 0);
}

Exprs split(Node& node) {
  const Expr x = node.input(0);
  const int64_t axis = node.integer("axis", 0);
  const auto count = static_cast<int64_t>(node.output_count());
  require(count > 0 && node.integer("num_outputs", count) == count, "num_outputs is not the number of its outputs");
  const Expr given = node.input_or_attribute(1, "split");
  const Expr sizes = given && given.type() != Type(DType::Int64, Shape{0}) ? given : equal_parts(x, axis, count);
  return node.build(ops::split, {x, reshaped(sizes, {count})}, {{"axis", axis}});
}

Exprs slice(Node& node) {
  return ops::slice_by_index(node.input(0), node.input_or_attribute(1, "starts"), node.input_or_attribute(2, "ends"),
                             node.input_or_attribute(3, "axes"), node.optional_input(4));
}

/// ONNX lists all the befores and then all the afters, of `axes` if it has them.
Expr amounts_by_axis(const Node& node) {
  const Expr given = node.input_or_attribute(1, node.opset() < 2 ? "paddings" : "pads");
  Expr pairs = transposed(reshaped(given, {2, -1}), {1, 0});
  if (const Expr axes = node.optional_input(3)) {
    const Expr none = full(node.builder(), {node.input(0).rank(), 2}, 0, DType::Int64);
    pairs = ops::scatter_nd(none, unsqueezed(axes, {1}), pairs);
  }
  return reshaped(pairs, {-1});
}

Expr pad(Node& node) {
  const std::string mode = node.text("mode", "constant");
  const Operand value = node.real("value", 0) != 0 ? Operand(node.real("value")) : node.optional_input(2);
  return ops::pad({node.input(0), amounts_by_axis(node), mode == "constant" ? value : Operand()},
                  {{"mode", mode == "edge" ? "replicate" : mode}});
}

Importer by_blocks(const OpDef& depth_last, const OpDef& depth_first) {
  return [&](Node& node) {
    const std::string mode = node.text("mode", "DCR");
    require(mode == "DCR" || mode == "CRD", "the mode {} is unknown", quote(mode));
    return node.build(mode == "DCR" ? depth_last : depth_first, node.inputs(),
                      {{"block_size", node.integer("blocksize")}});
  };
}

}  // namespace

void add_layout_importers(ImporterTable& table) {
  table.add("Transpose", transpose);
  table.add("Concat", [](Node& node) {
    const int64_t axis = node.opset() < 4 ? node.integer("axis", 1) : node.integer("axis");
    return node.build(ops::concat, joined({node.input(0)}, node.inputs_from(1)), {{"axis", axis}});
  });
  table.add("Split", split);
  table.add("Slice", slice);
  table.add("Pad", pad);
  table.add("DepthToSpace", by_blocks(ops::depth_to_space, ops::pixel_shuffle));
  table.add("SpaceToDepth", by_blocks(ops::space_to_depth, ops::pixel_unshuffle));
}

}  // namespace graphmill::from_onnx
