#include "frontends/tensorflow/control_flow.h"
#include "frontends/tensorflow/table.h"
#include "ops/algebra.h"
#include "ops/coordinates.h"

namespace graphmill::from_tensorflow {
namespace {

Items branch(const Node& node, const Expr& selector, const std::vector<Attribute>& functions) {
  return branched(selector, std::ssize(functions),
                  [&](int64_t which) { return node.callees->call(functions[which], sublist(node.operands, 1)); });
}

Items conditional(const Node& node) {
  return branch(node, scalar_as(node.input(0), DType::Bool),
                {node.attribute("else_branch"), node.attribute("then_branch")});
}

Items multiway(const Node& node) {
  const Texts names = node.attribute("branches", Texts()).get<Texts>();
  return branch(node, node.input(0), {names.begin(), names.end()});
}

Items loop(const Node& node) {
  const auto condition = [&](const Items& variables) {
    const Items results = node.callees->call(node.attribute("cond"), variables);
    require(results.size() == 1, "its condition must give one value");
    return results[0].tensor();
  };
  return looped(*node.builder, {.start = node.operands,
                                .is_invariant = node.callees->invariants(node.attribute("body")),
                                .condition = condition,
                                .body = [&](const Items& variables) {
                                  return node.callees->call(node.attribute("body"), variables);
                                }});
}

}  // namespace

void add_control_importers(ImporterTable& table) {
  table.add("If StatelessIf", conditional);
  table.add("Case StatelessCase", multiway);
  table.add("While StatelessWhile", loop);
  table.add("PartitionedCall StatefulPartitionedCall",
            [](const Node& node) { return node.callees->call(node.attribute("f"), node.operands); });

  table.add("NoOp Assert ControlTrigger PrintV2", [](const Node&) { return Items(); });
  table.add("IdentityN", [](const Node& node) { return node.operands; });
  table.add(
      "Identity RefIdentity Snapshot StopGradient PreventGradient CheckNumerics CheckNumericsV2 EnsureShape Print "
      "PlaceholderWithDefault GuaranteeConst DeepCopy DebugIdentity ReadVariableOp",
      [](const Node& node) { return Items(1, node.item(0)); });
  // What `structure_control_flow` leaves of TensorFlow 1's nodes.
  table.add("Enter RefEnter NextIteration RefNextIteration LoopCond Merge RefMerge",
            [](const Node& node) { return Items(1, node.item(0)); });
  table.add("Switch RefSwitch", [](const Node& node) { return Items(2, node.item(0)); });
  table.add("_SwitchN", [](const Node& node) { return Items(node.count("num_outs"), node.item(0)); });

  table.add("PyFunc PyFuncStateless EagerPyFunc", [](const Node&) -> Items {
    throw Error("it calls Python code, which is not in the file", "write that step with TensorFlow's ops");
  });
  table.add("XlaCallModule", [](const Node&) -> Items {
    throw Error("it holds StableHLO, which graphmill does not read", "convert the model to TFLite, and then that file");
  });
}

}  // namespace graphmill::from_tensorflow
