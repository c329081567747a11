#include "formats/onnx/tensor_proto.h"

#include <onnx/onnx_pb.h>

#include <array>

#include "support/text.h"
#include "tensor/stream.h"

namespace graphmill {
namespace {

using Proto = onnx::TensorProto;
using Code = std::pair<DType, int64_t>;
constexpr auto codes = std::to_array<Code>({
    // clang-format off
    {DType::Bool, Proto::BOOL},
    {DType::Int2, Proto::INT2}, {DType::Int4, Proto::INT4}, {DType::Int8, Proto::INT8},
    {DType::Int16, Proto::INT16}, {DType::Int32, Proto::INT32}, {DType::Int64, Proto::INT64},
    {DType::UInt2, Proto::UINT2}, {DType::UInt4, Proto::UINT4}, {DType::UInt8, Proto::UINT8},
    {DType::UInt16, Proto::UINT16}, {DType::UInt32, Proto::UINT32}, {DType::UInt64, Proto::UINT64},
    {DType::Float4E2M1, Proto::FLOAT4E2M1}, {DType::Float8E8M0, Proto::FLOAT8E8M0},
    {DType::Float8E4M3FN, Proto::FLOAT8E4M3FN}, {DType::Float8E4M3FNUZ, Proto::FLOAT8E4M3FNUZ},
    {DType::Float8E5M2, Proto::FLOAT8E5M2}, {DType::Float8E5M2FNUZ, Proto::FLOAT8E5M2FNUZ},
    {DType::BFloat16, Proto::BFLOAT16}, {DType::Float16, Proto::FLOAT16},
    {DType::Float32, Proto::FLOAT}, {DType::Float64, Proto::DOUBLE},
    // clang-format on
});

/// The bytes that `raw_data` would hold: the low ones of each number, which for a narrow type is a byte of several.
template <class Field>
std::string field_bytes(const Field& field, DType dtype) {
  std::string bytes;
  bytes.reserve(static_cast<std::size_t>(field.size()) * byte_width(dtype));
  for (const auto& number : field) bytes.append(reinterpret_cast<const char*>(&number), byte_width(dtype));
  return bytes;
}

std::string typed_bytes(const Proto& proto, DType dtype) {
  switch (dtype) {
    case DType::Float32: return field_bytes(proto.float_data(), dtype);
    case DType::Float64: return field_bytes(proto.double_data(), dtype);
    case DType::Int64: return field_bytes(proto.int64_data(), dtype);
    case DType::UInt32:
    case DType::UInt64: return field_bytes(proto.uint64_data(), dtype);
    default: return field_bytes(proto.int32_data(), dtype);
  }
}

}  // namespace

DType dtype_from_onnx(int64_t code) {
  const auto* found = std::ranges::find(codes, code, &Code::second);
  if (found != codes.end()) return found->first;
  if (code <= Proto::UNDEFINED || code > Proto::DataType_MAX) fail("the element type (data_type {}) is unknown", code);
  fail("the element type {} is not supported; only numbers and bools are",
       lower_case(Proto::DataType_Name(static_cast<Proto::DataType>(code))));
}

bool is_onnx_dtype(DType dtype) { return std::ranges::find(codes, dtype, &Code::first) != codes.end(); }

int dtype_to_onnx(DType dtype) {
  const auto* found = std::ranges::find(codes, dtype, &Code::first);
  require(found != codes.end(), "ONNX has no element type {}", dtype);
  return static_cast<int>(found->second);
}

Tensor read_tensor_proto(const Proto& proto) {
  const auto place = [&] { return proto.name().empty() ? "a tensor" : "tensor " + quote(proto.name()); };
  return at(place, [&] {
    require(proto.data_location() != Proto::EXTERNAL, "its elements are in an external file, which is not read here");
    const DType dtype = dtype_from_onnx(proto.data_type());
    const Ints shape(proto.dims().begin(), proto.dims().end());
    if (proto.raw_data().empty()) return from_packed_bytes(typed_bytes(proto, dtype), dtype, shape);
    return from_packed_bytes(proto.raw_data(), dtype, shape);
  });
}

void describe_tensor_proto(Proto& proto, std::string_view name, const Constant& constant) {
  proto.set_name(std::string(name));
  proto.set_data_type(dtype_to_onnx(constant.dtype()));
  proto.mutable_dims()->Assign(constant.shape().begin(), constant.shape().end());
}

void write_tensor_proto(Proto& proto, std::string_view name, const Constant& constant) {
  describe_tensor_proto(proto, name, constant);
  proto.set_raw_data(packed_bytes(constant));
}

}  // namespace graphmill
