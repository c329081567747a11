#pragma once

#include <onnx/onnx_pb.h>

#include <string>
#include <vector>

namespace graphmill::from_onnx {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

using Names = std::vector<std::string_view>;

/// Its inputs, and the outer values that its subgraphs read.
Names names_read(const onnx::NodeProto& node);

/// Its own name, or else that of its first output.
const std::string& name_of(const onnx::NodeProto& node);

/// The file's order, except that a node comes after those whose outputs it or its subgraphs read. Refuses a cycle.
std::vector<const onnx::NodeProto*> execution_order(const Nodes& nodes);

}  // namespace graphmill::from_onnx
