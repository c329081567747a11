#include "ops/control.h"

#include "frontends/onnx/table.h"
#include "ops/algebra.h"
#include "ops/shaping.h"

namespace graphmill::from_onnx {
namespace {

Exprs branch(Node& node) {
  const Expr condition = node.input(0);
  if (const auto known = condition->scalar()) return node.subgraph(*known != 0 ? "then_branch" : "else_branch", {});
  const auto block = [&](const char* name) -> Builder::Body {
    return [&node, name](const Exprs&) { return node.subgraph(name, {}); };
  };
  return node.builder().build_all(ops::cond, {condition}, {}, {block("then_branch"), block("else_branch")});
}

Exprs loop(Node& node) {
  const Types declared = node.signature("body").inputs;
  require(declared.size() >= 2, "its body must take the trip's number and the condition");
  const auto as_declared = [&](const Expr& scalar, std::size_t position) {
    return declared[position].has_rank() && declared[position].rank() == 1 ? unsqueezed(scalar, {0}) : scalar;
  };
  const auto body = [&](const Exprs& inputs) {
    const Expr goes_on = node.builder().scalar(1, DType::Bool);  // or else this trip would not run
    return node.subgraph("body", joined({as_declared(inputs[0], 0), as_declared(goes_on, 1)}, sublist(inputs, 1)));
  };
  const Exprs operands = joined({node.optional_input(0), node.optional_input(1)}, node.inputs_from(2));
  return node.builder().build_all(ops::for_loop, operands, {}, {body});
}

/// One step for each slice of `sequences`. It gives the next states, and then slices of the results, which are stacked.
Exprs scan(const Exprs& states, const Exprs& sequences, const Ints& axes, const Ints& backwards,
           const Builder::Body& step) {
  Builder& builder = sequences[0].builder();
  const Expr length = gathered(ops::shape(sequences[0]), axes[0], 0);
  const auto body = [&](const Exprs& inputs) {
    Exprs arguments = sublist(inputs, 1);
    for (std::size_t i = 0; i < sequences.size(); ++i) {
      arguments.push_back(gathered(sequences[i], backwards[i] != 0 ? length - 1 - inputs[0] : inputs[0], axes[i]));
    }
    return Exprs(joined({builder.scalar(1, DType::Bool)}, step(arguments)));
  };
  return builder.build_all(ops::for_loop, joined({length, Expr()}, states), {}, {body});
}

/// An entry for each of `count` values, 0 by default.
Ints each(const Node& node, std::string_view name, std::size_t count) {
  const Ints given = node.has(name) ? node.ints(name) : Ints(count);
  require(given.size() == count, "{} must have {} entries", name, count);
  return given;
}

Exprs scan_once(const Node& node, const Exprs& inputs) {
  const int64_t count = node.integer("num_scan_inputs");
  require(count > 0 && count <= std::ssize(inputs), "num_scan_inputs is out of range");
  const Exprs states = sublist(inputs, 0, -count);
  Exprs results = scan(states, sublist(inputs, -count), each(node, "scan_input_axes", count),
                       each(node, node.opset() < 9 ? "directions" : "scan_input_directions", count),
                       [&](const Exprs& arguments) { return node.subgraph("body", arguments); });
  const Ints axes = each(node, "scan_output_axes", results.size() - states.size());
  const Ints backwards = each(node, "scan_output_directions", axes.size());
  for (std::size_t i = 0; i < axes.size(); ++i) {
    Expr& stack = results[states.size() + i];
    if (backwards[i] != 0) stack = reversed(stack, 0);
    if (axes[i] != 0) stack = moved_axis(stack, 0, axes[i]);
  }
  return results;
}

/// In opset 8, all inputs and outputs have a batch axis.
Exprs scan_batch(const Node& node) {
  require(!node.optional_input(0), "sequence_lens are not supported; export the model with opset 9 or later");
  const Exprs inputs = joined({node.input(1)}, node.inputs_from(2));
  const Ints zeros(inputs.size());
  return scan({}, inputs, zeros, zeros, [&](const Exprs& slices) { return scan_once(node, slices); });
}

}  // namespace

void add_control_importers(Table& table) {
  table.add("If", branch);
  table.add("Loop", loop);
  table.add("Scan",
            [](Node& node) { return node.opset() < 9 ? scan_batch(node) : scan_once(node, node.inputs_from(0)); });
}

}  // namespace graphmill::from_onnx
