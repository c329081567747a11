#include <bit>

#include "frontends/coreml/node.h"
#include "ops/algebra.h"
#include "ops/coreml.h"
#include "ops/indexing.h"
#include "ops/layout.h"
#include "ops/quantisation.h"
#include "ops/shaping.h"
#include "tensor/unpacked.h"

namespace graphmill::from_coreml {
namespace {

using ops::coreml::lut_to_dense;
using ops::coreml::sparse_to_dense;

/// Before iOS18, indices and masks are bytes, and the parameter `shape` says what they hold.
Expr unpacked(const Node& node, std::string_view name, DType dtype) {
  if (!node.has("shape")) return node[name];
  return node.builder().constant(
      at(name, [&] { return deferred::unpacked(node.constant(name), dtype, node.ints("shape")); }));
}

Expr palettised(const Node& node) {
  const Expr lut = node["lut"];
  if (!node.has("shape"))
    return lut_to_dense({node["indices"], lut}, {{"vector_axis", node.integer("vector_axis", 0)}});
  const auto entries = static_cast<std::uint64_t>(lut.dim(0).value());
  const std::optional<DType> dtype = find_dtype(fmt::format("uint{}", std::countr_zero(entries)));
  if (!dtype || !std::has_single_bit(entries) || entries > 256) fail("a palette cannot have {} entries", entries);
  const Expr indices = unpacked(node, "indices", *dtype);
  return lut_to_dense(indices, reshaped(lut, joined(Shape(indices.rank(), 1), {lut.dim(0), 1})));
}

/// Our `dequantize` takes only a zero point of the type of `data`.
Expr shifted_and_scaled(const Expr& data, const Expr& scale, const Expr& offset, const Attributes& layout) {
  if (!offset || offset.dtype() == data.dtype()) return ops::dequantize({data, scale, offset}, layout);
  return ops::dequantize({cast_to(data, DType::Float32), scale, cast_to(offset, DType::Float32)}, layout);
}

Expr along_axis(const Node& node, std::string_view data) {
  return shifted_and_scaled(node[data], node["scale"], node.optional("zero_point"),
                            {{"axis", node.integer("axis", 0)}});
}

/// Core ML has blocks along every axis, and `dequantize` along one.
Expr blockwise(const Node& node, const Expr& data) {
  Expr scale = node["scale"];
  Expr offset = node.optional("offset");
  const auto for_both = [&](const auto& change) {
    scale = change(scale);
    if (offset) offset = change(offset);
  };
  require(scale.rank() == data.rank(), "scale must have the rank of {}", data.type());
  const Ints blocks = map(iota(0, data.rank()), [&](int64_t axis) {
    const int64_t count = scale.dim(axis).value();
    require(count > 0 && data.dim(axis).value() % count == 0, "{} does not divide {}", scale.type(), data.type());
    return data.dim(axis).value() / count;
  });
  for (const int64_t axis : iota(0, data.rank())) {
    const Dim count = product(scale.shape());
    if (count != 1 && (count != scale.dim(axis) || blocks[axis] != 1)) continue;
    for_both([](const Expr& parameter) { return reshaped(parameter, {-1}); });
    return shifted_and_scaled(data, scale, offset, {{"axis", axis}});
  }
  require(!blocks.empty(), "data cannot be a scalar");
  const int64_t longest = std::ranges::max_element(blocks) - blocks.begin();
  for (const int64_t axis : iota(0, data.rank())) {
    if (axis != longest) for_both([&](const Expr& parameter) { return repeated(parameter, axis, blocks[axis]); });
  }
  return shifted_and_scaled(data, scale, offset, {{"axis", longest}, {"block_size", blocks[longest]}});
}

/// The two results of the ops that combine pruning with another compression.
Exprs as_sparse(const Node& node, const Expr& mask, const Expr& dense) {
  const Expr kept = ops::gather_nd(dense, ops::non_zero(cast_to(mask, DType::Bool)));
  return {mask, reshaped(kept, node.declared(1).shape())};
}

Exprs sparse_palettised(const Node& node) {
  const Expr mask = node["indices_mask"];
  const int64_t axis = node.integer("vector_axis", 0);
  const Expr indices = sparse_to_dense(node["indices_nonzero_data"], mask);
  return as_sparse(node, repeated(mask, axis, node["lut"].dim(-1)),
                   lut_to_dense({indices, node["lut"]}, {{"vector_axis", axis}}));
}

/// Where the values come from one of those two ops, the pair is one op of ours, and so stays compressed.
Expr densified(const Node& node) {
  const Expr values = node["nonzero_data"];
  const Expr mask = unpacked(node, "mask", DType::UInt1);
  const Op* reshape = values.made_by(ops::reshape);
  const Op* picking = reshape ? reshape->operand(0)->producer() : values->producer();
  const Op* dense = picking && picking->is(ops::gather_nd) ? picking->operand(0)->producer() : nullptr;
  const Op* codes = dense && dense->def().decompresses ? dense->operand(0)->producer() : nullptr;
  if (!codes || !codes->is(sparse_to_dense) || !mask->constant() || codes->constant("mask") != *mask->constant())
    return sparse_to_dense(values, mask);
  const Operands operands = joined(codes->operands(), sublist(dense->operands(), 1));
  if (dense->is(lut_to_dense)) return node.builder().build(ops::coreml::sparse_lut_to_dense, operands);
  return node.builder().build(ops::coreml::sparse_dequantize, operands, dense->attributes());
}

}  // namespace

void add_compression_importers(ImporterTable& table) {
  table["quantize"] = [](const Node& node) {
    return ops::quantize({node["input"], node["scale"], node.optional("zero_point")},
                         {{"dtype", node.text("output_dtype")}, {"axis", node.integer("axis", 0)}});
  };
  table["dequantize"] = [](const Node& node) { return along_axis(node, "input"); };
  table["constexpr_affine_dequantize"] = [](const Node& node) { return along_axis(node, "quantized_data"); };
  table["constexpr_blockwise_shift_scale"] = [](const Node& node) { return blockwise(node, node["data"]); };
  table["constexpr_cast"] = [](const Node& node) { return node["source_val"]; };
  table["constexpr_lut_to_dense"] = palettised;
  table["constexpr_sparse_to_dense"] = densified;
  table["constexpr_lut_to_sparse"] = sparse_palettised;
  table["constexpr_sparse_blockwise_shift_scale"] = [](const Node& node) {
    const Expr mask = node["data_mask"];
    return as_sparse(node, mask, blockwise(node, sparse_to_dense(node["nonzero_data"], mask)));
  };
}

}  // namespace graphmill::from_coreml
