#pragma once

#include <string_view>

#include "tensor/constant.h"

namespace onnx {
class TensorProto;
}

namespace graphmill {

/// From and to a TensorProto.DataType. A type that the other side lacks (strings, complex numbers) is refused by name.
DType dtype_from_onnx(int64_t code);
int dtype_to_onnx(DType dtype);
bool is_onnx_dtype(DType dtype);

/// The elements that the message itself holds, in whichever field. External data is the caller's to find.
Tensor read_tensor_proto(const onnx::TensorProto& proto);

/// Sets the name, type and shape, for a caller that places the elements itself.
void describe_tensor_proto(onnx::TensorProto& proto, std::string_view name, const Constant& constant);
/// Sets those and `raw_data`.
void write_tensor_proto(onnx::TensorProto& proto, std::string_view name, const Constant& constant);

}  // namespace graphmill
