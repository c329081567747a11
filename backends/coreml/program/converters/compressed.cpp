#include "backends/coreml/program/converters.h"
#include "ir/fold.h"
#include "ops/coreml.h"
#include "ops/quantisation.h"
#include "tensor/convert.h"
#include "tensor/deferred.h"

namespace graphmill::to_coreml {
namespace {

/// The bit stream of a constant as bytes, which is how targets before iOS18 take elements narrower than a byte.
class PackedBytes : public Constant::Source {
 public:
  explicit PackedBytes(Constant elements) : elements_(std::move(elements)) {}

  void read(int64_t first, int64_t count, std::byte* out) const override {
    const int64_t bits = bit_width(elements_.dtype());
    const int64_t begin = first / bits * 8;  // eight elements fill whole bytes
    const int64_t end = std::min((first + count + bits - 1) / bits * 8, elements_.size());
    std::vector<std::byte> bytes(packed_size(elements_.dtype(), end - begin));
    pack_bits(elements_.dtype(), elements_.read(begin, end - begin).bytes().data(), bytes.data(), end - begin);
    std::copy_n(bytes.begin() + first % bits, count, out);
  }

 private:
  Constant elements_;
};

Constant packed(const Constant& elements) {
  if (elements.dtype() == DType::UInt8) return elements.reshaped({elements.size()});
  return {DType::UInt8, {elements.packed_size()}, std::make_shared<PackedBytes>(elements)};
}

Constant stored_floats(const Op& op, std::string_view operand) {
  object_unless(is_float(op.dtype(operand)), "Core ML expands weights only to floats");
  return deferred::cast(op.constant(operand), stored_type(op.dtype(operand)));
}

bool is_byte(DType dtype) { return dtype == DType::Int8 || dtype == DType::UInt8; }

/// Only where there is one for each position along the axis.
int64_t parameter_axis(const Op& op) { return op.constant("scale").size() == 1 ? 0 : op.axis(); }

/// The scale and the zero point, as scalars or as vectors along the axis.
void set_affine_parameters(MilCall& call, DType quantised) {
  object_unless(is_byte(quantised), "Core ML quantises only to int8 and uint8");
  const Constant scale = stored_floats(*call, "scale");
  object_unless(call->integer("block_size") == 0 || scale.size() == 1, "Core ML has no blocks here");
  const Ints shape = scale.size() == 1 ? Ints() : Ints{scale.size()};
  const Constant zero_point = call->has("zero_point") ? call->constant("zero_point") : Tensor(quantised, shape);
  object_unless(zero_point.size() == scale.size(), "Core ML needs a zero point for each scale");
  call.set_constant("scale", scale.reshaped(shape));
  call.set_constant("zero_point", zero_point.reshaped(shape));
}

void convert_affine_weight(MilCall& call) {
  call.need(Target::IOS16, "compressed weights");
  call.type = "constexpr_affine_dequantize";
  call.binding = MilCall::Binding::AsAttributes;
  call.set_constant("quantized_data", call->constant());
  set_affine_parameters(call, call->dtype());
  call.set("axis", parameter_axis(*call));
}

bool is_table(const Value& value) {
  const auto reads_as_table = [&](const Op* op) {
    return op->def().has_operand("lut") && op->operand("lut") == &value;
  };
  return std::ranges::any_of(value.users(), reads_as_table);
}

/// The scale and the offset, at the rank of the weight.
void set_block_parameters(MilCall& call) {
  const DType dtype = call->dtype();
  object_unless(
      is_byte(dtype) || dtype == DType::Int4 || dtype == DType::UInt4 || (is_float(dtype) && is_table(call->result())),
      "Core ML has no weights of {}", dtype);
  call.need(Target::IOS18, "weights in blocks or in 4 bits");
  call.binding = MilCall::Binding::ByValue;
  const Constant scale = stored_floats(*call, "scale");
  const Ints shape = fixed(call->result().shape());
  const int64_t axis = scale.size() == 1 ? 0 : normal_axis(call->integer("axis"), std::ssize(shape));
  Ints blocks(shape.size(), 1);
  blocks[axis] = scale.size();
  if (const int64_t block = call->integer("block_size"); block > 0 && scale.size() > 1) {
    blocks = scale.shape();
    object_unless(shape[axis] % block == 0 || shape[axis] < block, "Core ML needs blocks that divide the axis");
  }
  call.set_constant("scale", scale.reshaped(blocks));
  if (!call->has("zero_point")) return;
  object_unless(call->constant("zero_point").size() == scale.size(), "Core ML needs a zero point for each scale");
  call.set_constant("offset", call->constant("zero_point").reshaped(blocks));
}

void convert_blockwise_weight(MilCall& call) {
  call.type = "constexpr_blockwise_shift_scale";
  call.set_constant("data", call->constant());
  set_block_parameters(call);
}

void convert_quantised_activation(MilCall& call, DType quantised, DType input) {
  call.need(Target::IOS17);
  check_type(call->type());
  // The other sizes count too, since coremltools may lose a fixed one among flexible ones.
  object_unless(call->constant("scale").size() == 1 || call->type().is_fixed(),
                "Core ML needs fixed sizes for scales along an axis");
  call.arguments.push_back({"input", {MilCall::Read{call->operand("x"), input}}});
  set_affine_parameters(call, quantised);
  if (call->constant("scale").size() > 1) call.set("axis", call->axis());
}

void convert_dequantize(MilCall& call) {
  call.need_rank(1);
  if (!call->is_constant("x")) return convert_quantised_activation(call, call->dtype(), call->dtype());
  const bool is_affine = is_byte(call->dtype()) && call->integer("block_size") == 0 && !is_table(call->result());
  if (is_table(call->result())) call.need(Target::IOS18, "tables with scales");
  is_affine ? convert_affine_weight(call) : convert_blockwise_weight(call);
}

void convert_quantize(MilCall& call) {
  call.need_rank(1);
  object_unless(call->dtype() == call->dtype("scale"), "Core ML needs a scale of the type of the data");
  object_unless(!has_constant_operands(*call), "it is a constant");
  call.result_type = call->result().dtype();
  convert_quantised_activation(call, call->result().dtype(), stored_type(call->dtype()));
  call.set("output_dtype", call->result().dtype());
}

/// Before iOS18 the parameters are attributes, and the shape is one of them.
void start_weight(MilCall& call) {
  call.need(Target::IOS16, "compressed weights");
  call.need_rank(1);
  call.type = "constexpr_" + call.type;
  call.binding = call.is_from(Target::IOS18) ? MilCall::Binding::ByValue : MilCall::Binding::AsAttributes;
  if (!call.is_from(Target::IOS18))
    call.set_constant("shape", Tensor::vector(fixed(call->result().shape())).cast(DType::UInt32));
}

/// One with scales is the result of an op of its own.
void pass_table(MilCall& call) {
  call.need(Target::IOS18, "such a palette");
  call.need_weight("lut");
  call->is_constant("lut") ? call.set_constant("lut", stored_floats(*call, "lut")) : call.pass("lut");
}

void convert_palette(MilCall& call) {
  start_weight(call);
  if (call->type("lut").dim(-1) != 1) call.set("vector_axis", normal_axis(call->integer("vector_axis"), call->rank()));
  if (call.is_from(Target::IOS18) || !call->is_constant("lut")) {
    call.set_constant("indices", call->constant());
    return pass_table(call);
  }
  const Constant lut = stored_floats(*call, "lut");
  const int64_t entries = call->type("lut").dim(-2).value();
  if (lut.size() != entries || call->dtype() == DType::UInt3) call.need(Target::IOS18, "such a palette");
  call.set_constant("indices", packed(call->constant()));
  call.set_constant("lut", lut.reshaped({entries}));
}

void convert_sparse(MilCall& call) {
  start_weight(call);
  check_type(call->type());
  call.set_constant("nonzero_data", stored_floats(*call, "nonzero_data"));
  call.set_constant("mask", call.is_from(Target::IOS18) ? call->constant("mask") : packed(call->constant("mask")));
}

void convert_pruned_form(MilCall& call) {
  const bool has_table = call->is(ops::coreml::sparse_lut_to_dense);
  call.need(Target::IOS18, "pruning with another compression");
  call.type = has_table ? "constexpr_lut_to_sparse" : "constexpr_sparse_blockwise_shift_scale";
  call.binding = MilCall::Binding::ByValue;
  call.gives_sparse = true;
  call.set_constant(has_table ? "indices_mask" : "data_mask", call->constant("mask"));
  call.set_constant(has_table ? "indices_nonzero_data" : "nonzero_data", call->constant());
  has_table ? pass_table(call) : set_block_parameters(call);
}

}  // namespace

void add_compressed_converters(MilConverters& converters) {
  converters.add({ops::quantize}, convert_quantize);
  converters.add({ops::dequantize}, convert_dequantize);
  converters.add({ops::coreml::lut_to_dense}, convert_palette);
  converters.add({ops::coreml::sparse_to_dense}, convert_sparse);
  converters.add({ops::coreml::sparse_dequantize, ops::coreml::sparse_lut_to_dense}, convert_pruned_form);
}

}  // namespace graphmill::to_coreml
