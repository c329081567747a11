#include "backends/onnx/exporters.h"
#include "ops/determinant.h"
#include "ops/einsum.h"
#include "ops/integer.h"
#include "ops/quantisation.h"
#include "ops/random.h"
#include "ops/resize.h"
#include "ops/sampling.h"
#include "ops/selection.h"
#include "ops/signal.h"

// Images, detection, signals, noise and quantisation.
namespace graphmill::to_onnx {
namespace {

NodeSpec resize(const Op& op, int64_t /*opset*/) {
  NodeSpec node{
      "Resize",
      {op.operand("x"), op.operand("roi"), Input(op.operand("scales")).as(DType::Float32), as_int64(op, "sizes")}};
  for (const AttributeSpec& spec : op.def().attributes) {
    node.with(std::string(spec.name), op.attribute(spec.name), spec.fallback);
  }
  return node.from_opset(19, op.text("coordinate_transformation_mode") == "half_pixel_symmetric");
}

NodeSpec resample(const Op& op, int64_t opset) {
  const std::string& mode = op.text("mode");
  const Attributes renamed{{"mode", opset < 20 && mode != "nearest" ? "bi" + mode : mode}};
  return NodeSpec{"GridSample", inputs_of(op), updated(op.attributes(), renamed)}.from_opset(20, op.rank() != 4);
}

NodeSpec roi_align(const Op& op, int64_t opset) {
  NodeSpec node{"RoiAlign", {op.operand("x"), op.operand("rois"), as_int64(op, "batch_indices")}, op.attributes()};
  std::erase_if(node.attributes, [](const NamedAttribute& attribute) { return attribute.name == "aligned"; });
  return node.with("coordinate_transformation_mode", op.flag("aligned") ? "half_pixel" : "output_half_pixel",
                   opset < 16 ? "output_half_pixel" : "half_pixel");
}

NodeSpec non_maximum_suppression(const Op& op, int64_t /*opset*/) {
  Inputs inputs = inputs_of(op);
  inputs[2] = inputs[2].as(DType::Int64);
  return {"NonMaxSuppression", inputs, op.attributes()};
}

NodeSpec dft(const Op& op, int64_t opset) {
  object_unless(!op.flag("inverse") || !op.flag("onesided"), "few runtimes invert a one-sided transform");
  NodeSpec node = NodeSpec{"DFT", {op.operand("x"), scalar(op, "length").as(DType::Int64)}}
                      .with("inverse", op.flag("inverse"), false)
                      .with("onesided", op.flag("onesided"), false);
  if (opset < 20) return node.with("axis", op.axis(), 1);
  node.inputs.emplace_back(Tensor::scalar(op.axis()));
  return node;
}

NodeSpec noise(const Op& op, const std::string& type, Attributes attributes) {
  attributes.push_back({"dtype", element_type(op.result().dtype())});
  NodeSpec node = NodeSpec{type, {}, attributes}.with("seed", static_cast<double>(op.integer("seed")), -1.0);
  if (op.is_constant("shape") && !op.ints("shape").empty()) return node.with("shape", op.ints("shape"), Ints());
  node.type += "Like";
  node.inputs = {NodeSpec{.type = "ConstantOfShape", .inputs = {as_int64(op, "shape")}, .dtype = DType::Float32}};
  return node;
}

NodeSpec linear_quantisation(const Op& op, std::string type) {
  NodeSpec node{std::move(type), inputs_of(op)};
  if (product(op.shape("scale")) == 1) {
    object_unless(!op.has("zero_point") || product(op.shape("zero_point")) == 1,
                  "it has one scale, but many zero points");
    node.inputs[1] = scalar(op, "scale");
    // ONNX's Python package cannot load a 2-bit scalar, and runtimes take a vector of one just as well.
    node.inputs[2] =
        node.inputs[2].shaped(op.has("zero_point") && bit_width(op.dtype("zero_point")) == 2 ? Ints{1} : Ints());
    return node;
  }
  object_unless(!op.has("zero_point") || op.shape("zero_point") == op.shape("scale"),
                "it has many scales, but one zero point");
  return node.with("axis", op.integer("axis"), 1).with("block_size", op.integer("block_size"), 0);
}

NodeSpec quantize(const Op& op, int64_t opset) {
  const DType dtype = op.result().dtype();
  NodeSpec node = linear_quantisation(op, "QuantizeLinear");
  if (is_float(dtype)) node.with("saturate", op.flag("saturate"), true);
  if (op.has("zero_point") || dtype == DType::UInt8) return node;
  if (opset >= 21) return node.with("output_dtype", element_type(dtype), 0);
  node.inputs[2] = Tensor(dtype, product(op.shape("scale")) == 1 ? Ints() : fixed(op.shape("scale")));
  return node;
}

NodeSpec dequantize(const Op& op, int64_t /*opset*/) {
  const bool has_offset =
      op.has("zero_point") && !(op.is_constant("zero_point") && op.constant("zero_point").uniform_value() == 0);
  object_unless(!has_offset || (op.dtype() != DType::Int32 && !is_float(op.dtype())), "ONNX has no zero point for {}",
                op.dtype());
  return linear_quantisation(op, "DequantizeLinear");
}

}  // namespace

void add_special_exporters(ExporterTable& table) {
  table.add(ops::resize, resize);
  table.add(ops::resample, resample);
  table.add(ops::roi_align, roi_align);
  table.add(ops::non_maximum_suppression, non_maximum_suppression);
  table.direct(ops::unique, "Unique");
  table.direct(ops::einsum, "Einsum");
  table.direct(ops::det, "Det");
  table.add(ops::dft, dft);
  table.add(ops::random_uniform, [](const Op& op, int64_t) {
    return noise(op, "RandomUniform", {{"low", op.real("low")}, {"high", op.real("high")}});
  });
  table.add(ops::random_normal, [](const Op& op, int64_t) {
    return noise(op, "RandomNormal", {{"mean", op.real("mean")}, {"scale", op.real("stddev")}});
  });
  table.add(ops::quantize, quantize);
  table.add(ops::dequantize, dequantize);
  table.direct(ops::dynamic_quantize, "DynamicQuantizeLinear");
  table.add(ops::integer_matmul, [](const Op& op, int64_t) {
    object_unless(!op.has("x_zero_point") || product(op.shape("x_zero_point")) == 1,
                  "onnxruntime takes one zero point for x");
    return NodeSpec{"MatMulInteger", inputs_of(op)};
  });
}

}  // namespace graphmill::to_onnx
