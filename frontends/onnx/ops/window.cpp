#include "ops/window.h"

#include "frontends/onnx/table.h"
#include "ops/algebra.h"
#include "ops/reduction.h"
#include "ops/shaping.h"
#include "support/text.h"

namespace graphmill::from_onnx {
namespace {

/// The `pad` and `output_padding` that give the size which `output_shape` or `auto_pad` asks for.
Attributes implied_padding(const Node& node) {
  const Ints kernel = fixed(sublist(node.input(1).shape(), 2));
  const int64_t count = std::ssize(kernel);
  const Ints strides = spatial(node, "strides", count, 1);
  const Ints dilations = spatial(node, "dilations", count, 1);
  const Ints wanted = sublist(node.ints("output_shape"), -count);
  require(wanted.empty() || std::ssize(wanted) == count, "output_shape {} must have {} entries", wanted, count);
  Ints extra = spatial(node, "output_padding", count, 0);
  Ints pad;
  for (const int64_t i : iota(0, count)) {
    Dim excess = Dim(kernel[i] - 1) * dilations[i] + 1 + extra[i] - strides[i];
    if (!wanted.empty()) excess = excess + node.input(0).dim(i + 2) * strides[i] - wanted[i];
    const int64_t total = max(excess, 0).value();
    if (!wanted.empty()) extra[i] += total - excess.value();
    const int64_t before = node.text("auto_pad", "") == "SAME_UPPER" ? total / 2 : total - total / 2;
    pad = joined(pad, {before, total - before});
  }
  return {{"pad", pad}, {"output_padding", extra}};
}

Exprs conv_transpose(Node& node) {
  Attributes attributes = updated(
      window_attributes(node), {{"groups", node.integer("group", 1)}, {"output_padding", node.ints("output_padding")}});
  std::erase_if(attributes, [](const NamedAttribute& attribute) { return attribute.name == "pad_type"; });
  const bool is_implied = !node.ints("output_shape").empty() || node.text("auto_pad", "").starts_with("SAME");
  return node.build(ops::conv_transpose, node.inputs(),
                    is_implied ? updated(attributes, implied_padding(node)) : attributes);
}

Expr pool(const Node& node, const OpDef& def, const Attributes& more = {}) {
  require(node.has("kernel_shape"), "the attribute kernel_shape is missing");
  const Attributes geometry{{"kernel_sizes", node.ints("kernel_shape")}, {"ceil_mode", node.flag("ceil_mode")}};
  return def({node.input(0)}, joined(joined(window_attributes(node), geometry), more));
}

/// ONNX counts positions through the batch and the channels too.
Expr max_positions(const Node& node) {
  Builder& builder = node.builder();
  const Expr x = node.input(0);
  Shape plane = sublist(x.shape(), 2);
  Expr within = pool(node, ops::max_pool_indices);
  if (node.flag("storage_order")) {
    Ints backwards = iota(0, std::ssize(plane));
    std::ranges::reverse(backwards);
    const Expr by_column =
        transposed(reshaped(positions(builder, product(plane)), picked(plane, backwards)), backwards);
    within = gathered(reshaped(by_column, {-1}), within, 0);
  }
  const Shape leading = sublist(x.shape(), 0, 2);
  const Expr planes = reshaped(positions(builder, product(leading)), joined(leading, Shape(plane.size(), 1)));
  return within + planes * size_value(builder, product(plane));
}

double lp_order(const Node& node) { return node.real("p", 2); }

Expr over_plane(const OpDef& reduction, const Expr& x) {
  if (x.type().has_rank()) return reduced(reduction, x, iota(2, x.rank()));
  const Expr rank = gathered(ops::shape(ops::shape(x)), 0, 0);
  return reduction({x, ops::range_1d(2, rank, 1)}, {{"keep_dims", true}});
}

}  // namespace

Ints spatial(const Node& node, std::string_view name, int64_t count, int64_t fallback) {
  const Ints given = node.ints(name);
  require(given.empty() || std::ssize(given) == count, "{} {} must have {} entries", name, given, count);
  for (const int64_t entry : given) require(entry >= 0 && entry <= largest_dim, "{} {} are out of range", name, given);
  return given.empty() ? Ints(count, fallback) : given;
}

Attributes window_attributes(const Node& node) {
  const std::string auto_pad = node.text("auto_pad", "NOTSET");
  Attributes attributes{{"strides", node.ints("strides")}, {"dilations", node.ints("dilations")}};
  if (auto_pad == "SAME_UPPER" || auto_pad == "SAME_LOWER") {
    return joined(attributes, {{"pad_type", auto_pad == "SAME_UPPER" ? "same" : "same_lower"}});
  }
  if (auto_pad == "VALID") return attributes;
  require(auto_pad == "NOTSET" || auto_pad.empty(), "the auto_pad {} is unknown", quote(auto_pad));
  const Ints pads = node.ints("pads");
  require(pads.size() % 2 == 0, "pads {} must have two entries for each axis", pads);
  const int64_t count = std::ssize(pads) / 2;
  return joined(attributes, {{"pad", map(iota(0, 2 * count), [&](int64_t i) { return pads[i / 2 + i % 2 * count]; })}});
}

void add_window_importers(ImporterTable& table) {
  table.add("Conv", [](Node& node) {
    return node.build(ops::conv, node.inputs(),
                      joined(window_attributes(node), {{"groups", node.integer("group", 1)}}));
  });
  table.add("ConvTranspose", conv_transpose);
  table.add("MaxPool", [](Node& node) {
    return Exprs{pool(node, ops::max_pool), node.has_output(1) ? max_positions(node) : Expr()};
  });
  table.add("AveragePool", [](Node& node) {
    return pool(node, ops::avg_pool, {{"exclude_padding_from_average", !node.flag("count_include_pad")}});
  });
  table.add("LpPool", [](Node& node) { return pool(node, ops::lp_pool, {{"p", lp_order(node)}}); });
  table.add("GlobalAveragePool", [](Node& node) { return over_plane(ops::reduce_mean, node.input(0)); });
  table.add("GlobalMaxPool", [](Node& node) { return over_plane(ops::reduce_max, node.input(0)); });
  table.add("GlobalLpPool", [](Node& node) {
    const double p = lp_order(node);
    return ops::pow(over_plane(ops::reduce_sum, ops::pow(ops::abs(node.input(0)), p)), 1 / p);
  });
}

}  // namespace graphmill::from_onnx
