#include "backends/onnx/exporters.h"
#include "backends/onnx/own_ops.h"
#include "ops/arithmetic.h"
#include "ops/control.h"
#include "ops/indexing.h"
#include "ops/layout.h"
#include "ops/list.h"
#include "ops/positional.h"
#include "ops/shaping.h"

// Ops that make, move or pick elements, and those on lists and blocks.
namespace graphmill::to_onnx {
namespace {

/// Most of ONNX's indices may be either int32 or int64.
Input indices(const Op& op, std::string_view operand = "indices") {
  return op.has(operand) && op.type(operand).holds(DType::Int32) ? op.operand(operand) : as_int64(op, operand);
}

/// The first operand as it is, and the others as int64.
Exporter with_int64_indices(const char* type) {
  return [type](const Op& op, int64_t) {
    Inputs inputs = inputs_of(op);
    for (Input& input : std::span(inputs).subspan(1)) input = input.as(DType::Int64);
    return NodeSpec{type, inputs, op.attributes()};
  };
}

NodeSpec reshape(const Op& op, int64_t opset) {
  NodeSpec node{"Reshape", {op.operand("x"), as_int64(op, "shape")}};
  if (op.flag("copy_zeros")) return node;
  const Shape sizes = op.type("shape").is_fixed() ? op.elements("shape") : unknown_shape(1);
  const bool may_be_empty = !std::ranges::all_of(sizes, [](const Dim& size) { return surely_differ(size, 0); });
  // Opset 13 cannot say it. A size that turns out to be 0 at run time is then an error, not another result.
  return node.with("allowzero", contains(sizes, 0) || (may_be_empty && opset >= 14), false);
}

NodeSpec squeeze(const Op& op, int64_t opset) {
  const bool has_no_axes = op.has("axes") && op.is_constant("axes") && op.ints("axes").empty();
  return has_no_axes ? NodeSpec{"Identity", {op.operand("x")}} : with_int64_indices("Squeeze")(op, opset);
}

NodeSpec pad(const Op& op, int64_t /*opset*/) {
  const int64_t rank = op.shape("pad").at(0).value() / 2;
  const Ints order = map(iota(0, 2 * rank), [&](int64_t i) { return i % rank * 2 + i / rank; });
  const Input pads = op.is_constant("pad") ? Input(Tensor::vector(picked(op.ints("pad"), order)))
                                           : NodeSpec{"Gather", {as_int64(op, "pad"), Tensor::vector(order)}};
  const std::string& mode = op.text("mode");
  return NodeSpec{"Pad", {op.operand("x"), pads, scalar(op, "constant_val")}}
      .with("mode", mode == "replicate" ? "edge" : mode, "constant")
      .from_opset(19, mode == "wrap");
}

NodeSpec scatter(const Op& op, NodeSpec node) {
  const std::string& mode = op.text("mode");
  return node.with("reduction", mode, "update").from_opset(18, mode == "max" || mode == "min");
}

NodeSpec one_hot(const Op& op, int64_t /*opset*/) {
  const auto as_vector = [&](const char* operand) { return Input(op.operand(operand)).shaped({1}); };
  const NodeSpec values{"Concat", {as_vector("off_value"), as_vector("on_value")}, {{"axis", 0}}};
  return {"OneHot", {as_int64(op, "indices"), as_int64(op, "depth"), values}, op.attributes()};
}

Exporter shuffle(const char* type, const char* mode) {
  return [type, mode](const Op& op, int64_t) {
    return NodeSpec{type, inputs_of(op), {{"blocksize", op.integer("block_size")}}}.with("mode", mode, "DCR");
  };
}

NodeSpec for_loop(const Op& op, int64_t /*opset*/) {
  // Without a condition to start with, ONNX would ignore those that the body gives.
  const Input condition = op.has("condition") ? scalar(op, "condition") : Tensor::scalar(true);
  return {.type = "Loop",
          .inputs = joined({scalar(op, "trips").as(DType::Int64), condition}, sublist(inputs_of(op), 2)),
          .graphs = {"body"}};
}

Exporter on_list(const char* type) {
  return [type](const Op& op, int64_t) {
    return NodeSpec{type, joined(sublist(inputs_of(op), 0, -1), {indices(op, "index").shaped({})})};
  };
}

}  // namespace

void add_structure_exporters(ExporterTable& table) {
  table.direct(ops::shape, "Shape");
  table.add(ops::reshape, reshape);
  table.add(ops::squeeze, squeeze);
  table.add(ops::expand_dims, with_int64_indices("Unsqueeze"));
  table.add(ops::broadcast_to, with_int64_indices("Expand"));
  table.add(ops::tile, with_int64_indices("Tile"));
  table.add(ops::fill, [](const Op& op, int64_t) {
    return NodeSpec{"ConstantOfShape", {as_int64(op, "shape")}, {{"value", op.tensor("value").reshaped({1})}}};
  });
  table.add(ops::range_1d, [](const Op& op, int64_t) {
    return NodeSpec{"Range", {scalar(op, "start"), scalar(op, "end"), scalar(op, "step")}};
  });

  table.add(ops::transpose, [](const Op& op, int64_t) {
    return NodeSpec{"Transpose", inputs_of(op)}.with("perm", ops::permutation(op), Ints());
  });
  table.direct(ops::concat, "Concat");
  table.add(ops::split, with_int64_indices("Split"));
  table.add(ops::slice_by_index, with_int64_indices("Slice"));
  table.add(ops::pad, pad);
  table.add(ops::depth_to_space, shuffle("DepthToSpace", "DCR"));
  table.add(ops::pixel_shuffle, shuffle("DepthToSpace", "CRD"));
  table.add(ops::space_to_depth, shuffle("SpaceToDepth", "DCR"));

  table.add(ops::gather,
            [](const Op& op, int64_t) { return NodeSpec{"Gather", {op.operand("x"), indices(op)}, op.attributes()}; });
  table.add(ops::gather_along_axis, [](const Op& op, int64_t) {
    return NodeSpec{"GatherElements", {op.operand("x"), indices(op)}, op.attributes()};
  });
  table.add(ops::gather_nd, with_int64_indices("GatherND"));
  table.add(ops::scatter_along_axis, [](const Op& op, int64_t) {
    return scatter(
        op, {"ScatterElements", {op.operand("x"), indices(op), op.operand("updates")}, {{"axis", op.integer("axis")}}});
  });
  table.add(ops::scatter_nd, [](const Op& op, int64_t) {
    return scatter(op, {"ScatterND", {op.operand("x"), as_int64(op, "indices"), op.operand("updates")}});
  });
  table.direct(non_zero_by_axis, "NonZero");
  table.add(ops::one_hot, one_hot);
  table.add(ops::trilu, [](const Op& op, int64_t) {
    return NodeSpec{"Trilu", {op.operand("x"), scalar(op, "k").as(DType::Int64)}, op.attributes()};
  });
  table.add(ops::reverse_sequence, [](const Op& op, int64_t opset) {
    object_unless(op.integer("batch_axis") * op.integer("time_axis") == 0 &&
                      op.integer("batch_axis") + op.integer("time_axis") == 1,
                  "ONNX reverses only along the first two axes");
    const Op* source = op.operand("lengths")->producer();
    const Value& floor = *(source && source->is(ops::maximum) ? source->operand(1) : op.operand("lengths"));
    object_unless(floor.constant() && floor.constant()->statistics().min >= 1,
                  "onnxruntime drops a sequence of length 0");
    return with_int64_indices("ReverseSequence")(op, opset);
  });

  table.add(ops::cond, [](const Op& op, int64_t) {
    return NodeSpec{.type = "If", .inputs = inputs_of(op), .graphs = {"then_branch", "else_branch"}};
  });
  table.add(ops::for_loop, for_loop);
  table.add(ops::make_list, [](const Op& op, int64_t) {
    if (op.operand_count() > 0) return NodeSpec{"SequenceConstruct", inputs_of(op)};
    return NodeSpec{"SequenceEmpty", {}, {{"dtype", element_type(op.result().dtype())}}};
  });
  table.add(ops::list_insert, on_list("SequenceInsert"));
  table.add(ops::list_erase, on_list("SequenceErase"));
  table.add(ops::list_read, on_list("SequenceAt"));
  table.direct(ops::list_length, "SequenceLength");
  table.direct(ops::list_concat, "ConcatFromSequence");
}

}  // namespace graphmill::to_onnx
