#include "ops/selection.h"

#include "frontends/onnx/table.h"
#include "ops/coordinates.h"

namespace graphmill::from_onnx {
namespace {

/// Without an axis, these ops work on the elements in a row.
Expr subject(const Node& node) { return node.has("axis") ? node.input(0) : reshaped(node.input(0), {-1}); }

Exprs non_max_suppression(Node& node) {
  const auto or_zero = [&](std::size_t position) {
    return node.optional_input(position) ? node.input(position) : Operand(0);
  };
  return node.build(ops::non_maximum_suppression,
                    {node.input(0), node.input(1), or_zero(2), or_zero(3), node.optional_input(4)},
                    {{"center_point_box", node.flag("center_point_box")}});
}

}  // namespace

void add_selection_importers(ImporterTable& table) {
  table.add("NonMaxSuppression", non_max_suppression);
  table.add("Unique", [](Node& node) { return node.build(ops::unique, {subject(node)}, node.attributes()); });
  table.add("Compress",
            [](Node& node) { return gathered(subject(node), true_positions(node.input(1)), node.integer("axis", 0)); });
}

}  // namespace graphmill::from_onnx
