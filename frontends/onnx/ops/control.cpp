#include "ops/control.h"

#include "frontends/onnx/table.h"
#include "ir/misfit.h"
#include "ops/algebra.h"
#include "ops/formulas/control.h"

namespace graphmill::from_onnx {
namespace {

/// A branch that is sure to fail is left out, since every run that succeeds takes the other.
Exprs branch(Node& node) {
  const Expr condition = node.input(0);
  const auto name = [](bool outcome) { return outcome ? "then_branch" : "else_branch"; };
  if (const auto known = node.outcome(condition)) return node.subgraph(name(*known), {});
  const std::size_t notes = node.notes().size();
  std::optional<std::pair<bool, std::string>> failure;
  const auto block = [&](bool outcome) -> Builder::Body {
    return [&, outcome](const Exprs&) {
      try {
        return node.subgraph(name(outcome), {});
      } catch (const Misfit& misfit) {
        failure = {outcome, misfit.what()};
        throw;
      }
    };
  };
  try {
    return node.builder().build_all(ops::cond, {condition}, {}, {block(true), block(false)});
  } catch (const Error&) {
    if (!failure) throw;
    const auto& [outcome, cause] = *failure;
    node.notes().resize(notes);
    node.note(fmt::format("always takes its {}, since the other cannot run at these sizes: {}", name(!outcome), cause));
    return node.subgraph(name(!outcome), {});
  }
}

Exprs loop(Node& node) {
  const Types declared = node.signature("body").inputs;
  require(declared.size() >= 2, "its body must take the iteration's number and the condition");
  const auto as_declared = [&](const Expr& scalar, std::size_t position) {
    return declared[position].has_rank() && declared[position].rank() == 1 ? unsqueezed(scalar, {0}) : scalar;
  };
  const auto body = [&, notes = node.notes().size()](const Exprs& inputs) {
    node.notes().resize(notes);
    const Expr goes_on = node.builder().scalar(1, DType::Bool);  // or else this iteration would not run
    return node.subgraph("body", joined({as_declared(inputs[0], 0), as_declared(goes_on, 1)}, sublist(inputs, 1)));
  };
  const Exprs operands = joined({node.optional_input(0), node.optional_input(1)}, node.inputs_from(2));
  return node.builder().build_all(ops::for_loop, operands, {}, {body});
}

/// An entry for each of `count` values, 0 by default.
Ints each(const Node& node, std::string_view name, std::size_t count) {
  const Ints given = node.has(name) ? node.ints(name) : Ints(count);
  require(given.size() == count, "{} must have {} entries", name, count);
  return given;
}

std::vector<formulas::Sequence> sequences(const Node& node, const Exprs& inputs) {
  const Ints axes = each(node, "scan_input_axes", inputs.size());
  const Ints backwards = each(node, node.opset() < 9 ? "directions" : "scan_input_directions", inputs.size());
  return map(iota(0, std::ssize(inputs)),
             [&](int64_t i) { return formulas::Sequence{inputs[i], axes[i], backwards[i] != 0}; });
}

Exprs scan_once(const Node& node, const Exprs& inputs) {
  const int64_t count = node.integer("num_scan_inputs");
  require(count > 0 && count <= std::ssize(inputs), "num_scan_inputs is out of range");
  const Exprs states = sublist(inputs, 0, -count);
  Exprs results = formulas::scan(states, sequences(node, sublist(inputs, -count)),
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
  return formulas::scan({}, map(inputs, [](const Expr& batch) { return formulas::Sequence{batch}; }),
                        [&](const Exprs& slices) { return scan_once(node, slices); });
}

}  // namespace

void add_control_importers(ImporterTable& table) {
  table.add("If", branch);
  table.add("Loop", loop);
  table.add("Scan",
            [](Node& node) { return node.opset() < 9 ? scan_batch(node) : scan_once(node, node.inputs_from(0)); });
}

}  // namespace graphmill::from_onnx
