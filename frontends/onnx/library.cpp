#include "frontends/onnx/library.h"

#include <onnx/defs/schema.h>

#include "formats/onnx/model.h"
#include "formats/onnx/type.h"
#include "support/text.h"

namespace graphmill::from_onnx {
namespace {

std::optional<onnx::FunctionProto> body_of(const onnx::OpSchema& schema, const onnx::NodeProto& node, int opset,
                                           const Types& inputs) {
  if (const onnx::FunctionProto* body = schema.GetFunction(opset)) return *body;
  if (!schema.HasContextDependentFunction()) return std::nullopt;
  const onnx::FunctionBodyBuildContextImpl context(node, map(inputs, type_to_onnx));
  onnx::FunctionProto body;
  return schema.BuildContextDependentFunction(context, body, opset) ? std::optional(body) : std::nullopt;
}

}  // namespace

std::optional<onnx::FunctionProto> library_function(OnnxSchemas& schemas, const onnx::NodeProto& node, int64_t opset,
                                                    const Types& inputs) {
  const onnx::OpSchema* schema = schemas.find(node.op_type(), opset);
  if (!schema || !(schema->HasFunction() || schema->HasContextDependentFunction())) return std::nullopt;
  try {
    schema->Verify(node);  // the builders of bodies trust the node
    std::optional<onnx::FunctionProto> body =
        body_of(*schema, node, static_cast<int>(std::min(opset, newest_onnx_opset)), inputs);
    for (const auto& [name, attribute] : schema->attributes()) {
      if (body && attribute.default_value.has_name()) *body->add_attribute_proto() = attribute.default_value;
    }
    return body;
  } catch (const std::exception& error) {
    fail("{}", printable(error.what()));
  }
}

}  // namespace graphmill::from_onnx
