#pragma once

#include <onnx/onnx_pb.h>

#include <optional>

#include "formats/onnx/schemas.h"
#include "ir/type.h"

namespace graphmill::from_onnx {

/// The body that the ONNX library gives this node, if it has one, with the op's defaults as its own.
std::optional<onnx::FunctionProto> library_function(OnnxSchemas& schemas, const onnx::NodeProto& node, int64_t opset,
                                                    const Types& inputs);

}  // namespace graphmill::from_onnx
