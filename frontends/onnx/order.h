#pragma once

#include <onnx/onnx_pb.h>

#include <string>
#include <vector>

namespace graphmill::from_onnx {

using Nodes = google::protobuf::RepeatedPtrField<onnx::NodeProto>;

/// Its own name, or else that of its first output.
const std::string& name_of(const onnx::NodeProto& node);

/// The file's order, except that a node comes after those whose outputs it or its subgraphs read. Refuses a cycle.
std::vector<const onnx::NodeProto*> execution_order(const Nodes& nodes);

}  // namespace graphmill::from_onnx
