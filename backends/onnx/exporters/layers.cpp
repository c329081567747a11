#include "backends/onnx/exporters.h"
#include "ops/linear.h"
#include "ops/normalisation.h"
#include "ops/recurrent.h"
#include "ops/reduction.h"
#include "ops/rotary.h"
#include "ops/window.h"
#include "support/numbers.h"
#include "tensor/strided.h"

// Reductions, and the layers of neural networks.
namespace graphmill::to_onnx {
namespace {

Exporter reduction(const std::string& type) {
  return [type](const Op& op, int64_t opset) {
    NodeSpec node = NodeSpec{type, {op.operand("x")}}.with("keepdims", op.flag("keep_dims"), true);
    if (!op.has("axes")) return node;
    const bool may_be_empty = !op.type("axes").has_rank() || !surely_differ(product(op.shape("axes")), 0);
    const bool is_plain = op.is(ops::reduce_max) || op.is(ops::reduce_min) || op.is(ops::reduce_prod);
    if (is_plain && may_be_empty && op.is_constant("axes")) return NodeSpec{"Identity", {op.operand("x")}};
    if (opset < 18 && !op.is(ops::reduce_sum) && op.is_constant("axes") && !may_be_empty) {
      return node.with("axes", op.ints("axes"), Ints());
    }
    node.inputs.push_back(as_int64(op, "axes"));
    return node.with("noop_with_empty_axes", may_be_empty, false);
  };
}

NodeSpec reduce_mean(const Op& op, int64_t opset) {
  const bool is_over_plane = op.type().has_rank() && op.rank() >= 4 && op.is_constant("axes") && op.flag("keep_dims") &&
                             op.axes() == iota(2, op.rank()) && op.dtype() == DType::Float32;
  return is_over_plane ? NodeSpec{"GlobalAveragePool", {op.operand("x")}} : reduction("ReduceMean")(op, opset);
}

Exporter position_of_extreme(const char* type) {
  return [type](const Op& op, int64_t) {
    return NodeSpec{type, inputs_of(op), {{"axis", op.integer("axis")}, {"keepdims", op.flag("keep_dims")}}}.with(
        "select_last_index", op.flag("select_last"), false);
  };
}

Exporter scan(const char* type) {
  return [type](const Op& op, int64_t) {
    return NodeSpec{type, {op.operand("x"), scalar(op, "axis").as(DType::Int64)}, op.attributes()};
  };
}

NodeSpec matmul(const Op& op, int64_t /*opset*/) {
  if (!op.flag("transpose_x") && !op.flag("transpose_y")) return {"MatMul", inputs_of(op)};
  object_unless(op.rank("x") == 2 && op.rank("y") == 2 && is_float(op.dtype()),
                "ONNX transposes only matrices of floats");
  return NodeSpec{"Gemm", inputs_of(op)}
      .with("transA", op.flag("transpose_x"), false)
      .with("transB", op.flag("transpose_y"), false);
}

NodeSpec linear(const Op& op, int64_t /*opset*/) {
  object_unless(op.rank() == 2 && is_float(op.dtype()), "Gemm takes matrices of floats");
  return {"Gemm", inputs_of(op), {{"transB", 1}}};
}

NodeSpec attention(const Op& op, int64_t /*opset*/) {
  const Shape& query = op.shape("query");
  const Shape& key = op.shape("key");
  const Shape& value = op.shape("value");
  object_unless(query.size() == 4 && key.size() == 4 && value.size() == 4 && query[0] == key[0] && key[0] == value[0] &&
                    key[1] == value[1] && query[1].value() % std::max<int64_t>(key[1].value(), 1) == 0 &&
                    sublist(op.result().shape(), 0, -2) == sublist(query, 0, 2),
                "Attention takes four axes, and does not broadcast");
  object_unless(!op.has("attn_mask") || sublist(op.shape("attn_mask"), -2) == Shape{query[2], key[2]},
                "Attention does not broadcast its mask over the sequences");
  object_unless(op.real("scale") >= 0, "Attention takes the root of its scale");
  return NodeSpec{"Attention", inputs_of(op)}
      .with("scale", op.real("scale"), 0.0)
      .with("is_causal", op.flag("is_causal"), false);
}

NodeSpec rotary_embedding(const Op& op, int64_t /*opset*/) {
  object_unless(op.shape("cos")[0] == op.shape()[0] && op.shape("cos") == op.shape("sin"),
                "its angles do not broadcast");
  return NodeSpec{"RotaryEmbedding", inputs_of(op), op.attributes()}.with(
      "rotary_embedding_dim", 2 * op.type("cos").dim(-1).value(), op.type().dim(-1).value());
}

NodeSpec window_node(const Op& op, std::string type) {
  const ops::Window window = ops::window_of(op);
  const Ints ones(window.kernel.size(), 1);
  NodeSpec node =
      NodeSpec{std::move(type), inputs_of(op), {{"kernel_shape", window.kernel}, {"strides", window.strides}}}.with(
          "dilations", window.dilations, ones);
  const Shape pads = joined(window.before, window.after);
  if (is_fixed(pads)) return node.with("pads", fixed(pads), Ints(pads.size()));
  return node.with("auto_pad", op.text("pad_type") == "same" ? "SAME_UPPER" : "SAME_LOWER", "");
}

NodeSpec pool(const Op& op, std::string type, int64_t opset) {
  const ops::Window window = ops::window_of(op);
  bool rounds_up = false;
  for (std::size_t axis = 0; axis < window.kernel.size(); ++axis) {
    object_unless(!surely_at_most(window.kernel[axis], max(window.before[axis], window.after[axis])),
                  "onnxruntime pads a pool by less than its kernel");
    rounds_up |= window.overhang[axis] != 0;
  }
  // Before opset 22, shape inference counts a last window that starts in the padding, which no runtime computes.
  for (std::size_t axis = 0; rounds_up && opset < 22 && axis < window.kernel.size(); ++axis) {
    const Dim room = op.shape()[axis + 2] + window.before[axis] + window.after[axis] - window.extent(axis);
    object_unless(!surely_differ(ceil_div(room, window.strides[axis]) + 1, window.output[axis]),
                  "its size would be misread");
  }
  return window_node(op, std::move(type)).with("ceil_mode", rounds_up, false);
}

NodeSpec average_pool(const Op& op, int64_t opset) {
  const bool counts_padding = !op.flag("exclude_padding_from_average");
  const ops::Window window = ops::window_of(op);
  const Shape pads = joined(window.before, window.after);
  object_unless(!counts_padding || opset < 19 || std::ranges::count(pads, pads[0]) == std::ssize(pads),
                "onnxruntime mixes up the sides of the padding that it counts");
  return pool(op, "AveragePool", opset).with("count_include_pad", counts_padding, false);
}

NodeSpec conv_transpose(const Op& op, int64_t /*opset*/) {
  const Ints more = op.ints("output_padding");
  object_unless(more.empty() || std::ranges::equal(more, ops::window_of(op).strides, std::less()),
                "onnxruntime needs an output padding that is less than the stride");
  return window_node(op, "ConvTranspose").with("group", op.integer("groups"), 1).with("output_padding", more, Ints());
}

/// `gamma` or `beta`, or where it is absent one that changes nothing.
Input parameter(const Op& op, std::string_view name, const Shape& shape) {
  if (op.has(name)) return op.operand(name);
  return broadcast(Tensor::scalar(name == "gamma" ? 1 : 0, op.dtype()), fixed(shape));
}

NodeSpec channel_norm(const Op& op, std::string type) {
  const Shape channels{op.type().dim(1)};
  return {std::move(type),
          {op.operand("x"), parameter(op, "gamma", channels), parameter(op, "beta", channels)},
          {{"epsilon", op.real("epsilon")}}};
}

NodeSpec batch_norm(const Op& op, int64_t /*opset*/) {
  NodeSpec node = channel_norm(op, "BatchNormalization").with("momentum", op.real("momentum"), 0.9);
  node.inputs = joined(node.inputs, {op.operand("mean"), op.operand("variance")});
  return node;
}

Exporter trailing_norm(const char* type) {
  return [type](const Op& op, int64_t) {
    const Input gamma = op.has("gamma") ? op.operand("gamma") : parameter(op, "gamma", sublist(op.shape(), op.axis()));
    return NodeSpec{type, {op.operand("x"), gamma, op.operand("beta")}, op.attributes()};
  };
}

NodeSpec local_response_norm(const Op& op, int64_t /*opset*/) {
  object_unless(op.rank() == 4 && op.integer("size") % 2 == 1, "onnxruntime's LRN takes images, and an odd size");
  return {
      "LRN",
      inputs_of(op),
      {{"size", op.integer("size")}, {"alpha", op.real("alpha")}, {"beta", op.real("beta")}, {"bias", op.real("k")}}};
}

Exporter recurrent(const char* type) {
  return [type](const Op& op, int64_t) {
    NodeSpec node{type, inputs_of(op), {{"hidden_size", op.type("weight_hh").dim(-1).value()}}};
    Input& lengths = node.inputs[op.def().position_of("sequence_lens")];
    lengths = lengths.as(DType::Int32);
    for (const AttributeSpec& spec : op.def().attributes) {
      node.with(std::string(spec.name), op.attribute(spec.name), spec.fallback);
    }
    return node;
  };
}

}  // namespace

void add_layer_exporters(ExporterTable& table) {
  table.add(ops::reduce_sum, reduction("ReduceSum"));
  table.add(ops::reduce_prod, reduction("ReduceProd"));
  table.add(ops::reduce_max, reduction("ReduceMax"));
  table.add(ops::reduce_min, reduction("ReduceMin"));
  table.add(ops::reduce_mean, reduce_mean);
  table.add(ops::reduce_sum_square, reduction("ReduceSumSquare"));
  table.add(ops::reduce_l1_norm, reduction("ReduceL1"));
  table.add(ops::reduce_l2_norm, reduction("ReduceL2"));
  table.add(ops::reduce_log_sum, reduction("ReduceLogSum"));
  table.add(ops::reduce_log_sum_exp, reduction("ReduceLogSumExp"));
  table.add(ops::reduce_argmax, position_of_extreme("ArgMax"));
  table.add(ops::reduce_argmin, position_of_extreme("ArgMin"));
  table.add(ops::cumsum, scan("CumSum"));
  table.add(ops::cumprod, scan("CumProd"));
  table.add(ops::topk, [](const Op& op, int64_t) {
    return NodeSpec{"TopK",
                    {op.operand("x"), as_int64(op, "k").shaped({1})},
                    {{"axis", op.integer("axis")}, {"largest", !op.flag("ascending")}}};
  });

  table.add(ops::matmul, matmul);
  table.add(ops::linear, linear);
  table.add(ops::scaled_dot_product_attention, attention);
  table.add(ops::rotary_embedding, rotary_embedding);

  table.add(ops::conv,
            [](const Op& op, int64_t) { return window_node(op, "Conv").with("group", op.integer("groups"), 1); });
  table.add(ops::conv_transpose, conv_transpose);
  table.add(ops::max_pool, [](const Op& op, int64_t opset) { return pool(op, "MaxPool", opset); });
  table.add(ops::avg_pool, average_pool);
  table.add(ops::lp_pool, [](const Op& op, int64_t opset) {
    object_unless(op.real("p") == std::trunc(op.real("p")), "ONNX takes only a whole p");
    return pool(op, "LpPool", opset).with("p", truncated(op.real("p")), 2);
  });

  table.add(ops::batch_norm, batch_norm);
  table.add(ops::instance_norm, [](const Op& op, int64_t) {
    object_unless(op.rank() >= 3, "needs a spatial axis");
    return channel_norm(op, "InstanceNormalization");
  });
  table.add(ops::group_norm, [](const Op& op, int64_t) {
    return channel_norm(op, "GroupNormalization").with("num_groups", op.integer("groups"), 0).from_opset(21);
  });
  table.add(ops::layer_norm, trailing_norm("LayerNormalization"));
  table.add(ops::rms_norm, trailing_norm("RMSNormalization"));
  table.add(ops::local_response_norm, local_response_norm);

  table.add(ops::rnn, recurrent("RNN"));
  table.add(ops::gru, recurrent("GRU"));
  table.add(ops::lstm, recurrent("LSTM"));
}

}  // namespace graphmill::to_onnx
