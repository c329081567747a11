#include "ops/control.h"

#include "frontends/coreml/node.h"
#include "ops/algebra.h"
#include "ops/coreml.h"
#include "ops/list.h"

namespace graphmill::from_coreml {
namespace {

Expr new_list(const Node& node) {
  const Type element = node.declared().element();
  const Ints sizes = map(element.shape(), [](const Dim& size) { return size.is_constant() ? size.value() : -1; });
  return node.builder().build(ops::coreml::make_list, {node.has("init_length") ? Operand(node["init_length"]) : 1},
                              {{"dtype", element.dtype()}, {"elem_shape", sizes}});
}

Exprs list_scatter(const Node& node) {
  Builder& builder = node.builder();
  const auto write_one = [&](const Exprs& state) -> Exprs {
    const Expr index = gathered(node["indices"], state[0], 0);
    const Expr list = ops::coreml::list_write(state[1], index, gathered(node["value"], state[0], 0));
    return {builder.scalar(1, DType::Bool), list};
  };
  return builder.build_all(ops::for_loop, {size_value(builder, node["indices"].dim(0)), {}, node["ls"]}, {},
                           {write_one});
}

}  // namespace

void add_control_importers(ImporterTable& table) {
  table["cond"] = [](const Node& node) {
    return node.builder().build_all(ops::cond, {node["pred"]}, {}, node.blocks());
  };
  table["while_loop"] = [](const Node& node) {
    return node.builder().build_all(ops::while_loop, node.tuple("loop_vars"), {}, node.blocks());
  };
  table["read_state"] = [](const Node& node) { return node["input"]; };

  table["make_list"] = new_list;
  table["list_length"] = [](const Node& node) { return ops::list_length(node["ls"]); };
  table["list_read"] = [](const Node& node) { return ops::list_read(node["ls"], node["index"]); };
  table["list_write"] = [](const Node& node) {
    return ops::coreml::list_write(node["ls"], node["index"], node["value"]);
  };
  table["list_gather"] = [](const Node& node) { return ops::coreml::list_gather(node["ls"], node["indices"]); };
  table["list_scatter"] = list_scatter;
}

}  // namespace graphmill::from_coreml
