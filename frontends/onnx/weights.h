#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>

#include "support/file.h"
#include "tensor/constant.h"

namespace onnx {
class SparseTensorProto;
class TensorProto;
}  // namespace onnx

namespace graphmill::from_onnx {

/// The bytes of a binary ModelProto, in which each large tensor says where its elements are instead of holding them.
std::string without_weights(const InputFile& file);

/// Turns a model's tensors into constants, and leaves their elements wherever they lie.
class Weights {
 public:
  explicit Weights(std::shared_ptr<const InputFile> model) : model_(std::move(model)) {}

  Constant read(const onnx::TensorProto& tensor);
  Constant read(const onnx::SparseTensorProto& tensor);

  /// Is told of each external file.
  std::function<void(const Path&)> on_open = [](const Path&) {};

 private:
  Constant read_elsewhere(const onnx::TensorProto& tensor);
  std::shared_ptr<const InputFile> open(const std::string& location);

  std::shared_ptr<const InputFile> model_;
  std::map<std::string, std::shared_ptr<const InputFile>> external_;
};

}  // namespace graphmill::from_onnx
