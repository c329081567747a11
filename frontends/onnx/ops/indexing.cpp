#include "ops/indexing.h"

#include "frontends/onnx/table.h"
#include "ops/algebra.h"
#include "ops/positional.h"

namespace graphmill::from_onnx {
namespace {

NamedAttribute scatter_mode(const Node& node) {
  const std::string reduction = node.text("reduction", "none");
  return {"mode", reduction == "none" ? "update" : reduction};
}

Exprs scatter_elements(Node& node) {
  return node.build(ops::scatter_along_axis, node.inputs(), {{"axis", node.integer("axis", 0)}, scatter_mode(node)});
}

Expr one_hot(Node& node) {
  const auto as_integers = [](const Expr& x) { return is_float(x.dtype()) ? cast_to(x, DType::Int64) : x; };
  const Expr values = node.input(2);
  return ops::one_hot({as_integers(node.input(0)), reshaped(as_integers(node.input(1)), {}), gathered(values, 1, 0),
                       gathered(values, 0, 0)},
                      {{"axis", node.integer("axis", -1)}});
}

}  // namespace

void add_indexing_importers(ImporterTable& table) {
  table.direct("Gather", ops::gather, {{"axis", 0}});
  table.direct("GatherElements", ops::gather_along_axis, {{"axis", 0}});
  table.direct("GatherND", ops::gather_nd, {{"batch_dims", 0}});
  table.add("Scatter", scatter_elements);
  table.add("ScatterElements", scatter_elements);
  table.add("ScatterND", [](Node& node) { return node.build(ops::scatter_nd, node.inputs(), {scatter_mode(node)}); });
  table.add("NonZero", [](Node& node) { return transposed(ops::non_zero(node.input(0)), {1, 0}); });
  table.add("OneHot", one_hot);
  table.direct("Trilu", ops::trilu, {{"upper", true}});
}

}  // namespace graphmill::from_onnx
