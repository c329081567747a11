#include "backends/onnx/form.h"
#include "formats/onnx/tensor_proto.h"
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

Form resize(const Op& op, int64_t /*opset*/) {
  Form form{"Resize",
            {op.operand("x"), op.operand("roi"), Input(op.operand("scales")).as(DType::Float32), longs(op, "sizes")}};
  for (const AttributeSpec& spec : op.def().attributes) {
    form.with(std::string(spec.name), op.attribute(spec.name), spec.fallback);
  }
  return form.from_opset(19, op.text("coordinate_transformation_mode") == "half_pixel_symmetric");
}

Form resample(const Op& op, int64_t opset) {
  const std::string& mode = op.text("mode");
  const Attributes renamed{{"mode", opset < 20 && mode != "nearest" ? "bi" + mode : mode}};
  return Form{"GridSample", inputs_of(op), updated(op.attributes(), renamed)}.from_opset(20, op.rank() != 4);
}

Form roi_align(const Op& op, int64_t opset) {
  Form form{"RoiAlign", {op.operand("x"), op.operand("rois"), longs(op, "batch_indices")}, op.attributes()};
  std::erase_if(form.attributes, [](const NamedAttribute& attribute) { return attribute.name == "aligned"; });
  return form.with("coordinate_transformation_mode", op.flag("aligned") ? "half_pixel" : "output_half_pixel",
                   opset < 16 ? "output_half_pixel" : "half_pixel");
}

Form non_maximum_suppression(const Op& op, int64_t /*opset*/) {
  Inputs inputs = inputs_of(op);
  inputs[2] = inputs[2].as(DType::Int64);
  return {"NonMaxSuppression", inputs, op.attributes()};
}

Form dft(const Op& op, int64_t opset) {
  require(!op.flag("inverse") || !op.flag("onesided"), "few runtimes invert a one-sided transform");
  Form form = Form{"DFT", {op.operand("x"), scalar(op, "length").as(DType::Int64)}}
                  .with("inverse", op.flag("inverse"), false)
                  .with("onesided", op.flag("onesided"), false);
  if (opset < 20) return form.with("axis", op.axis(), 1);
  form.inputs.emplace_back(Tensor::scalar(op.axis()));
  return form;
}

Form noise(const Op& op, const std::string& type, Attributes attributes) {
  attributes.push_back({"dtype", dtype_to_onnx(op.result().dtype())});
  Form form = Form{type, {}, attributes}.with("seed", static_cast<double>(op.integer("seed")), -1.0);
  if (op.is_constant("shape") && !op.ints("shape").empty()) return form.with("shape", op.ints("shape"), Ints());
  form.type += "Like";
  form.inputs = {Form{.type = "ConstantOfShape", .inputs = {longs(op, "shape")}, .dtype = DType::Float32}};
  return form;
}

Form linear_quantisation(const Op& op, std::string type) {
  Form form{std::move(type), inputs_of(op)};
  if (product(op.shape("scale")) == 1) {
    require(!op.has("zero_point") || product(op.shape("zero_point")) == 1, "it has one scale, but many zero points");
    form.inputs[1] = scalar(op, "scale");
    // ONNX's Python package cannot load a 2-bit scalar, and runtimes take a vector of one just as well.
    form.inputs[2] =
        form.inputs[2].shaped(op.has("zero_point") && bit_width(op.dtype("zero_point")) == 2 ? Ints{1} : Ints());
    return form;
  }
  require(!op.has("zero_point") || op.shape("zero_point") == op.shape("scale"),
          "it has many scales, but one zero point");
  return form.with("axis", op.integer("axis"), 1).with("block_size", op.integer("block_size"), 0);
}

Form quantize(const Op& op, int64_t opset) {
  const DType dtype = op.result().dtype();
  Form form = linear_quantisation(op, "QuantizeLinear");
  if (is_float(dtype)) form.with("saturate", op.flag("saturate"), true);
  if (op.has("zero_point") || dtype == DType::UInt8) return form;
  if (opset >= 21) return form.with("output_dtype", dtype_to_onnx(dtype), 0);
  form.inputs[2] = Tensor(dtype, product(op.shape("scale")) == 1 ? Ints() : fixed(op.shape("scale")));
  return form;
}

Form dequantize(const Op& op, int64_t /*opset*/) {
  const bool has_offset =
      op.has("zero_point") && !(op.is_constant("zero_point") && op.constant("zero_point").uniform_value() == 0);
  require(!has_offset || (op.dtype() != DType::Int32 && !is_float(op.dtype())), "ONNX has no zero point for {}",
          op.dtype());
  return linear_quantisation(op, "DequantizeLinear");
}

}  // namespace

void add_special_forms(Table& table) {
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
    require(!op.has("x_zero_point") || product(op.shape("x_zero_point")) == 1,
            "onnxruntime takes one zero point for x");
    return Form{"MatMulInteger", inputs_of(op)};
  });
}

}  // namespace graphmill::to_onnx
