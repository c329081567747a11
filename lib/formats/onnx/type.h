#pragma once

#include "ir/type.h"

namespace onnx {
class TypeProto;
}

namespace graphmill {

/// A named dimension becomes a symbol. Refuses what is neither a tensor nor a sequence of tensors.
Type type_from_onnx(const onnx::TypeProto& type);

/// The same for what a file merely claims of an inner value: unknown, where that would refuse.
Type hint_from_onnx(const onnx::TypeProto& type);

/// Says as much as is known. A size that follows from the inputs' is named after its formula.
onnx::TypeProto type_to_onnx(const Type& type);

}  // namespace graphmill
