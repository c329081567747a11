#include "ops/list.h"

#include "frontends/onnx/table.h"
#include "ir/rewriter.h"
#include "ops/algebra.h"
#include "ops/control.h"
#include "ops/layout.h"
#include "ops/reduction.h"
#include "ops/shaping.h"

// A sequence is a list, and an optional tensor is a list of at most one.
namespace graphmill::from_onnx {
namespace {

/// Up to this length, a list of known length is kept as its separate tensors.
constexpr int64_t longest_spelled_out = 1024;

Expr empty_list(const Node& node, DType dtype) { return node.builder().build(ops::make_list, {}, {{"dtype", dtype}}); }

/// Where a list's tensors are in plain sight, works on them at once, so that each keeps its own shape.
Exprs on_list(const OpDef& def, const Node& node, const Attributes& attributes = {}) {
  Builder& builder = node.builder();
  Op& op = builder.add_op(def, node.inputs(), attributes);
  const Op* source = node.input(0).made_by(ops::make_list);
  const bool is_settled = source && source->operand_count() < longest_spelled_out &&
                          (def.has_operand("index") ? op.is_constant("index") : source->operand_count() > 0);
  if (!is_settled) return builder.use(op.results());
  Rewriter rewriter(builder.program(), op);
  const Values results = def.decompose(rewriter).values();
  builder.program().erase(op);
  return builder.use(results);
}

/// The lists of what `make` gives for each position up to `count`.
Exprs lists_of(const Node& node, const Expr& count, const std::vector<DType>& dtypes,
               const std::function<Exprs(const Expr& position)>& make) {
  const Exprs lists = map(dtypes, [&](DType dtype) { return empty_list(node, dtype); });
  const auto body = [&](const Exprs& inputs) {
    Exprs outputs = node.builder().scalar(1, DType::Bool);
    const Exprs items = make(inputs[0]);
    for (std::size_t i = 0; i < lists.size(); ++i) outputs.push_back(ops::list_insert(inputs[i + 1], items.at(i)));
    return outputs;
  };
  return node.builder().build_all(ops::for_loop, joined({count, Expr()}, lists), {}, {body});
}

Expr part_sizes(const Node& node, int64_t axis) {
  const Expr given =
      node.optional_input(1) ? cast_to(node.input(1), DType::Int64) : node.builder().scalar(1, DType::Int64);
  if (given.rank() > 0) return given;
  const Expr size = gathered(ops::shape(node.input(0)), axis, 0);
  return ops::minimum(size - ops::range_1d(0, size, given), given);
}

Exprs split_to_sequence(Node& node) {
  const Expr x = node.input(0);
  const int64_t axis = node.integer("axis", 0);
  const Ints dropped = node.optional_input(1) || node.flag("keepdims", true) ? Ints() : Ints{axis};
  const Expr sizes = part_sizes(node, axis);
  if (sizes.type().is_fixed() && sizes.dim(0) != 0 && sizes.dim(0).value() <= longest_spelled_out) {
    const Exprs parts = node.build(ops::split, {x, sizes}, {{"axis", axis}});
    return node.build(ops::make_list, map(parts, [&](const Expr& part) { return squeezed(part, dropped); }));
  }
  const Expr ends = ops::cumsum(sizes, 0);
  return lists_of(node, gathered(ops::shape(sizes), 0, 0), {x.dtype()}, [&](const Expr& position) {
    if (!dropped.empty()) return gathered(x, position, axis);
    const Expr index = unsqueezed(position, {0});
    const Expr end = gathered(ends, index, 0);
    return ops::slice_by_index(x, end - gathered(sizes, index, 0), end, Ints{axis});
  });
}

Exprs sequence_map(Node& node) {
  const auto dtypes = map(node.signature("body").outputs, [](const Type& type) { return type.dtype(); });
  return lists_of(node, ops::list_length(node.input(0)), dtypes, [&](const Expr& position) {
    const auto item = [&](const Expr& x) { return x.type().is_list() ? ops::list_read(x, position) : x; };
    return node.subgraph("body", map(node.inputs_from(0), item));
  });
}

Exprs make_optional(Node& node) {
  const Type type = node.optional_input(0) ? node.input(0).type() : node.value_type("type");
  require(!type.is_list(), "an optional sequence is not supported");
  return node.optional_input(0) ? ops::make_list(node.input(0)) : empty_list(node, type.dtype());
}

/// From opset 18, the ops on optionals take plain tensors and sequences too.
bool has_optional_input(const Node& node) {
  if (!node.input(0).type().is_list()) return false;
  if (node.opset() < 18) return true;
  const Value* list = node.input(0).get();
  while (list->producer() && list->producer()->is(ops::cond)) {
    const Values results = list->producer()->results();
    list = list->producer()->block(0).outputs()[std::ranges::find(results, list) - results.begin()];
  }
  require(list->producer() && list->producer()->is(ops::make_list), "cannot tell an optional from a sequence here");
  return list->producer()->origin().type == "Optional";
}

Expr optional_has_element(Node& node) {
  if (node.optional_input(0) && has_optional_input(node)) return ops::list_length(node.input(0)) > 0;
  return node.builder().scalar(node.optional_input(0) ? 1 : 0, DType::Bool);
}

}  // namespace

void add_list_importers(ImporterTable& table) {
  table.add("SequenceEmpty", [](Node& node) { return empty_list(node, node.dtype("dtype", DType::Float32)); });
  table.direct("SequenceConstruct", ops::make_list);
  table.direct("SequenceLength", ops::list_length);
  table.add("SequenceInsert", [](Node& node) { return on_list(ops::list_insert, node); });
  table.add("SequenceErase", [](Node& node) { return on_list(ops::list_erase, node); });
  table.add("SequenceAt", [](Node& node) { return on_list(ops::list_read, node); });
  table.add("ConcatFromSequence", [](Node& node) {
    return on_list(ops::list_concat, node, {{"axis", node.integer("axis")}, {"new_axis", node.flag("new_axis")}});
  });
  table.add("SplitToSequence", split_to_sequence);
  table.add("SequenceMap", sequence_map);
  table.add("Optional", make_optional);
  table.add("OptionalHasElement", optional_has_element);
  table.add("OptionalGetElement",
            [](Node& node) { return has_optional_input(node) ? ops::list_read(node.input(0), 0) : node.input(0); });
}

}  // namespace graphmill::from_onnx
