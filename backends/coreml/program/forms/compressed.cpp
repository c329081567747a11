#include "backends/coreml/program/forms.h"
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
  require(is_float(op.dtype(operand)), "Core ML expands weights only to floats");
  return deferred::cast(op.constant(operand), stored_type(op.dtype(operand)));
}

bool is_byte(DType dtype) { return dtype == DType::Int8 || dtype == DType::UInt8; }

/// Only where there is one for each position along the axis.
int64_t parameter_axis(const Op& op) { return op.constant("scale").size() == 1 ? 0 : op.axis(); }

/// The scale and the zero point, as scalars or as vectors along the axis.
void set_affine_parameters(Call& call, DType quantised) {
  require(is_byte(quantised), "Core ML quantises only to int8 and uint8");
  const Constant scale = stored_floats(*call, "scale");
  require(call->integer("block_size") == 0 || scale.size() == 1, "Core ML has no blocks here");
  const Ints shape = scale.size() == 1 ? Ints() : Ints{scale.size()};
  const Constant zero_point = call->has("zero_point") ? call->constant("zero_point") : Tensor(quantised, shape);
  require(zero_point.size() == scale.size(), "Core ML needs a zero point for each scale");
  call.set_constant("scale", scale.reshaped(shape));
  call.set_constant("zero_point", zero_point.reshaped(shape));
}

void affine_weight_form(Call& call) {
  call.need(Target::IOS16, "compressed weights");
  call.type = "constexpr_affine_dequantize";
  call.binding = Call::Binding::AsAttributes;
  call.set_constant("quantized_data", call->constant());
  set_affine_parameters(call, call->dtype());
  call.set("axis", parameter_axis(*call));
}

void blockwise_weight_form(Call& call) {
  const DType dtype = call->dtype();
  require(is_byte(dtype) || dtype == DType::Int4 || dtype == DType::UInt4, "Core ML has no weights of {}", dtype);
  call.need(Target::IOS18, "weights in blocks or in 4 bits");
  call.type = "constexpr_blockwise_shift_scale";
  call.binding = Call::Binding::ByValue;
  const Constant scale = stored_floats(*call, "scale");
  Ints blocks(call->rank(), 1);
  blocks[parameter_axis(*call)] = scale.size();
  if (const int64_t block = call->integer("block_size"); block > 0 && scale.size() > 1) {
    blocks = scale.shape();
    const int64_t length = call->shape()[call->axis()].value();
    require(length % block == 0 || length < block, "Core ML needs blocks that divide the axis");
  }
  call.set_constant("data", call->constant());
  call.set_constant("scale", scale.reshaped(blocks));
  if (!call->has("zero_point")) return;
  require(call->constant("zero_point").size() == scale.size(), "Core ML needs a zero point for each scale");
  call.set_constant("offset", call->constant("zero_point").reshaped(blocks));
}

void activation_form(Call& call, DType quantised, DType input) {
  call.need(Target::IOS17);
  check_type(call->type());
  call.arguments.push_back({"input", {Call::Read{call->operand("x"), input}}});
  set_affine_parameters(call, quantised);
  if (call->constant("scale").size() > 1) call.set("axis", call->axis());
}

void dequantize_form(Call& call) {
  call.need_rank(1);
  if (!call->is_constant("x")) return activation_form(call, call->dtype(), call->dtype());
  const bool is_affine = is_byte(call->dtype()) && call->integer("block_size") == 0;
  is_affine ? affine_weight_form(call) : blockwise_weight_form(call);
}

void quantize_form(Call& call) {
  call.need_rank(1);
  require(call->dtype() == call->dtype("scale"), "Core ML needs a scale of the type of the data");
  require(!has_constant_operands(*call), "it is a constant");
  call.result_type = call->result().dtype();
  activation_form(call, call->result().dtype(), stored_type(call->dtype()));
  call.set("output_dtype", call->result().dtype());
}

/// Before iOS18 the parameters are attributes, and the shape is one of them.
void start_weight(Call& call) {
  call.need(Target::IOS16, "compressed weights");
  call.need_rank(1);
  call.type = "constexpr_" + call.type;
  call.binding = call.is_from(Target::IOS18) ? Call::Binding::ByValue : Call::Binding::AsAttributes;
  if (!call.is_from(Target::IOS18))
    call.set_constant("shape", Tensor::vector(fixed(call->result().shape())).cast(DType::UInt32));
}

void palette_form(Call& call) {
  start_weight(call);
  const Constant lut = stored_floats(*call, "lut");
  const int64_t entries = call->type("lut").dim(-2).value();
  if (lut.size() != entries || call->dtype() == DType::UInt3) call.need(Target::IOS18, "such a palette");
  const bool is_new = call.is_from(Target::IOS18);
  call.set_constant("indices", is_new ? call->constant() : packed(call->constant()));
  call.set_constant("lut", is_new ? lut : lut.reshaped({entries}));
  if (lut.shape().back() > 1) call.set("vector_axis", normal_axis(call->integer("vector_axis"), call->rank()));
}

void sparse_form(Call& call) {
  start_weight(call);
  check_type(call->type());
  call.set_constant("nonzero_data", stored_floats(*call, "nonzero_data"));
  call.set_constant("mask", call.is_from(Target::IOS18) ? call->constant("mask") : packed(call->constant("mask")));
}

}  // namespace

void add_compressed_forms(Forms& forms) {
  forms.add({ops::quantize}, quantize_form);
  forms.add({ops::dequantize}, dequantize_form);
  forms.add({ops::coreml::lut_to_dense}, palette_form);
  forms.add({ops::coreml::sparse_to_dense}, sparse_form);
}

}  // namespace graphmill::to_coreml
