#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string_view>

namespace onnx {
class OpSchema;
}  // namespace onnx

namespace graphmill {

/// The opset in which an op of ONNX's own got the definition that it has in `opset`. Nothing if it has none.
std::optional<std::int64_t> onnx_op_version(std::string_view op, std::int64_t opset);

/// Those definitions, each made when it is first asked for. The library's registry makes them all, which takes longer
/// than the whole conversion of a small model.
class OnnxSchemas {
 public:
  /// Null if the opset has no such op, or the library does not have that definition.
  const onnx::OpSchema* find(std::string_view op, std::int64_t opset);

 private:
  std::map<const void*, std::shared_ptr<const onnx::OpSchema>> made_;
};

}  // namespace graphmill
