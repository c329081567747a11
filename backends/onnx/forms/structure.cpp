#include "backends/onnx/form.h"
#include "backends/onnx/own_ops.h"
#include "formats/onnx/tensor_proto.h"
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
  return op.has(operand) && op.type(operand).holds(DType::Int32) ? op.operand(operand) : longs(op, operand);
}

/// The first operand as it is, and the others as int64.
Exporter with_longs(const char* type) {
  return [type](const Op& op, int64_t) {
    Inputs inputs = inputs_of(op);
    for (Input& input : std::span(inputs).subspan(1)) input = input.as(DType::Int64);
    return Form{type, inputs, op.attributes()};
  };
}

Form reshape(const Op& op, int64_t opset) {
  Form form{"Reshape", {op.operand("x"), longs(op, "shape")}};
  if (op.flag("copy_zeros")) return form;
  const Shape sizes = op.type("shape").is_fixed() ? op.elements("shape") : unknown_shape(1);
  const bool may_be_empty = !std::ranges::all_of(sizes, [](const Dim& size) { return surely_differ(size, 0); });
  // Opset 13 cannot say it. A size that turns out to be 0 at run time is then an error, not another result.
  return form.with("allowzero", contains(sizes, 0) || (may_be_empty && opset >= 14), false);
}

Form squeeze(const Op& op, int64_t opset) {
  const bool has_no_axes = op.has("axes") && op.is_constant("axes") && op.ints("axes").empty();
  return has_no_axes ? Form{"Identity", {op.operand("x")}} : with_longs("Squeeze")(op, opset);
}

Form pad(const Op& op, int64_t /*opset*/) {
  const int64_t rank = op.shape("pad").at(0).value() / 2;
  const Ints order = map(iota(0, 2 * rank), [&](int64_t i) { return i % rank * 2 + i / rank; });
  const Input pads = op.is_constant("pad") ? Input(Tensor::vector(picked(op.ints("pad"), order)))
                                           : Form{"Gather", {longs(op, "pad"), Tensor::vector(order)}};
  const std::string& mode = op.text("mode");
  return Form{"Pad", {op.operand("x"), pads, scalar(op, "constant_val")}}
      .with("mode", mode == "replicate" ? "edge" : mode, "constant")
      .from_opset(19, mode == "wrap");
}

Form scatter(const Op& op, Form form) {
  const std::string& mode = op.text("mode");
  return form.with("reduction", mode, "update").from_opset(18, mode == "max" || mode == "min");
}

Form one_hot(const Op& op, int64_t /*opset*/) {
  const auto as_vector = [&](const char* operand) { return Input(op.operand(operand)).shaped({1}); };
  const Form values{"Concat", {as_vector("off_value"), as_vector("on_value")}, {{"axis", 0}}};
  return {"OneHot", {longs(op, "indices"), longs(op, "depth"), values}, op.attributes()};
}

Exporter shuffle(const char* type, const char* mode) {
  return [type, mode](const Op& op, int64_t) {
    return Form{type, inputs_of(op), {{"blocksize", op.integer("block_size")}}}.with("mode", mode, "DCR");
  };
}

Form for_loop(const Op& op, int64_t /*opset*/) {
  // Without a condition to start with, ONNX would ignore those that the body gives.
  const Input condition = op.has("condition") ? scalar(op, "condition") : Tensor::scalar(true);
  return {.type = "Loop",
          .inputs = joined({scalar(op, "trips").as(DType::Int64), condition}, sublist(inputs_of(op), 2)),
          .graphs = {"body"}};
}

Exporter on_list(const char* type) {
  return [type](const Op& op, int64_t) {
    return Form{type, joined(sublist(inputs_of(op), 0, -1), {indices(op, "index").shaped({})})};
  };
}

}  // namespace

void add_structure_forms(Table& table) {
  table.direct(ops::shape, "Shape");
  table.add(ops::reshape, reshape);
  table.add(ops::squeeze, squeeze);
  table.add(ops::expand_dims, with_longs("Unsqueeze"));
  table.add(ops::broadcast_to, with_longs("Expand"));
  table.add(ops::tile, with_longs("Tile"));
  table.add(ops::fill, [](const Op& op, int64_t) {
    return Form{"ConstantOfShape", {longs(op, "shape")}, {{"value", op.tensor("value").reshaped({1})}}};
  });
  table.add(ops::range_1d, [](const Op& op, int64_t) {
    return Form{"Range", {scalar(op, "start"), scalar(op, "end"), scalar(op, "step")}};
  });

  table.add(ops::transpose, [](const Op& op, int64_t) {
    return Form{"Transpose", inputs_of(op)}.with("perm", ops::permutation(op), Ints());
  });
  table.direct(ops::concat, "Concat");
  table.add(ops::split, with_longs("Split"));
  table.add(ops::slice_by_index, with_longs("Slice"));
  table.add(ops::pad, pad);
  table.add(ops::depth_to_space, shuffle("DepthToSpace", "DCR"));
  table.add(ops::pixel_shuffle, shuffle("DepthToSpace", "CRD"));
  table.add(ops::space_to_depth, shuffle("SpaceToDepth", "DCR"));

  table.add(ops::gather,
            [](const Op& op, int64_t) { return Form{"Gather", {op.operand("x"), indices(op)}, op.attributes()}; });
  table.add(ops::gather_along_axis, [](const Op& op, int64_t) {
    return Form{"GatherElements", {op.operand("x"), indices(op)}, op.attributes()};
  });
  table.add(ops::gather_nd, with_longs("GatherND"));
  table.add(ops::scatter_along_axis, [](const Op& op, int64_t) {
    return scatter(
        op, {"ScatterElements", {op.operand("x"), indices(op), op.operand("updates")}, {{"axis", op.integer("axis")}}});
  });
  table.add(ops::scatter_nd, [](const Op& op, int64_t) {
    return scatter(op, {"ScatterND", {op.operand("x"), longs(op, "indices"), op.operand("updates")}});
  });
  table.direct(non_zero_by_axis, "NonZero");
  table.add(ops::one_hot, one_hot);
  table.add(ops::trilu, [](const Op& op, int64_t) {
    return Form{"Trilu", {op.operand("x"), scalar(op, "k").as(DType::Int64)}, op.attributes()};
  });
  table.add(ops::reverse_sequence, [](const Op& op, int64_t opset) {
    require(op.integer("batch_axis") * op.integer("time_axis") == 0 &&
                op.integer("batch_axis") + op.integer("time_axis") == 1,
            "ONNX reverses only along the first two axes");
    return with_longs("ReverseSequence")(op, opset);
  });

  table.add(ops::cond, [](const Op& op, int64_t) {
    return Form{.type = "If", .inputs = inputs_of(op), .graphs = {"then_branch", "else_branch"}};
  });
  table.add(ops::for_loop, for_loop);
  table.add(ops::make_list, [](const Op& op, int64_t) {
    if (op.operand_count() > 0) return Form{"SequenceConstruct", inputs_of(op)};
    return Form{"SequenceEmpty", {}, {{"dtype", dtype_to_onnx(op.result().dtype())}}};
  });
  table.add(ops::list_insert, on_list("SequenceInsert"));
  table.add(ops::list_erase, on_list("SequenceErase"));
  table.add(ops::list_read, on_list("SequenceAt"));
  table.direct(ops::list_length, "SequenceLength");
  table.direct(ops::list_concat, "ConcatFromSequence");
}

}  // namespace graphmill::to_onnx
