#pragma once

#include "ir/attribute.h"
#include "ir/type.h"
#include "proto/tensorflow.pb.h"
#include "support/file.h"
#include "tensor/constant.h"

// From TensorFlow's protobuf messages to our own types.
namespace graphmill::from_tensorflow {

/// Each takes the binary and the text form. The large constants of a binary file stay in it.
void parse_file(const InputFile& file, tf::GraphDef& graph);
void parse_file(const InputFile& file, tf::SavedModel& model);

/// Refuses strings, complex numbers and handles.
DType dtype_from(tf::DataType type);
/// Nothing, if the rank is not known.
std::optional<Shape> shape_from(const tf::TensorShapeProto& shape);
bool is_complex(tf::DataType type);
/// Complex numbers get a last axis for their two parts.
Constant constant_from(const tf::TensorProto& tensor, const std::shared_ptr<const InputFile>& file);

/// An empty value, if the node has no such attribute.
const tf::AttrValue& attribute_of(const tf::NodeDef& node, std::string_view name);
/// A type and a function become their names, and a shape its sizes. Tensors and hints are left out.
Attributes attributes_of(const tf::NodeDef& node);

}  // namespace graphmill::from_tensorflow
