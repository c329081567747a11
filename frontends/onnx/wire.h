#pragma once

#include <string>
#include <string_view>

#include "support/file.h"

namespace graphmill::from_onnx {

/// The key of an `external_data` entry whose value is an offset into the model's own file.
inline constexpr std::string_view left_in_place = "graphmill.offset";

/// How deep protobuf messages may lie in one another. A subgraph takes three levels.
inline constexpr int deepest_message = 256;

/// The bytes of a binary ModelProto, in which each large tensor says where its elements are instead of holding them.
std::string without_weights(const InputFile& file);

}  // namespace graphmill::from_onnx
