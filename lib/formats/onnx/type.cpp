#include "formats/onnx/type.h"

#include <onnx/onnx_pb.h>

#include "formats/onnx/tensor_proto.h"

namespace graphmill {
namespace {

Dim read_dim(const onnx::TensorShapeProto::Dimension& dim) {
  if (dim.has_dim_value() && dim.dim_value() >= 0) return dim.dim_value();
  // Exporters write these for any size at all, so two of them need not be equal.
  constexpr std::array<std::string_view, 4> placeholders{"", "?", "-1", "None"};
  return contains(placeholders, dim.dim_param()) ? Dim::unknown() : Dim(Symbol{dim.dim_param()});
}

}  // namespace

Type type_from_onnx(const onnx::TypeProto& type) {
  if (type.has_sequence_type() && type.sequence_type().elem_type().has_tensor_type()) {
    return Type::list(type_from_onnx(type.sequence_type().elem_type()), Dim::unknown());
  }
  require(type.has_tensor_type(), "its type must be a tensor or a sequence of tensors");
  const auto& tensor = type.tensor_type();
  const DType dtype = dtype_from_onnx(tensor.elem_type());
  return tensor.has_shape() ? Type(dtype, map(tensor.shape().dim(), read_dim)) : Type::unranked(dtype);
}

Type hint_from_onnx(const onnx::TypeProto& type) {
  try {
    return type_from_onnx(type);
  } catch (const Error&) {
    return {};
  }
}

onnx::TypeProto type_to_onnx(const Type& type) {
  onnx::TypeProto proto;
  if (type.is_list()) *proto.mutable_sequence_type()->mutable_elem_type() = type_to_onnx(type.element());
  if (!type.is_tensor()) return proto;
  proto.mutable_tensor_type()->set_elem_type(dtype_to_onnx(type.dtype()));
  if (!type.has_rank()) return proto;
  onnx::TensorShapeProto& shape = *proto.mutable_tensor_type()->mutable_shape();
  for (const Dim& size : type.shape()) {
    onnx::TensorShapeProto::Dimension& dim = *shape.add_dim();
    if (size.is_constant()) {
      dim.set_dim_value(size.value());
    } else if (size.is_global()) {
      dim.set_dim_param(size.symbol() ? size.symbol()->name : format_as(size));
    }
  }
  return proto;
}

}  // namespace graphmill
