#include "backends/coreml/program/messages.h"

#include <google/protobuf/io/coded_stream.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "formats/binary/wire_format.h"
#include "proto/model.pb.h"

namespace graphmill::to_coreml {
namespace {

bool goes_to_weight_file(const Constant& constant, Target target) {
  constexpr int64_t fewest_elements = 10;
  const DType dtype = constant.dtype();
  if (constant.size() < fewest_elements || dtype == DType::Bool) return false;
  return is_float(dtype) || bit_width(dtype) <= 8 || target >= Target::IOS18;
}

template <class T, class Field>
void copy_elements(const Constant& constant, Field* field) {
  const Tensor tensor = constant.load();
  field->mutable_values()->Add(tensor.data<T>().begin(), tensor.data<T>().end());
}

void describe_range(const Dim& size, spec::SizeRange& range) {
  range.set_lowerbound(size.symbol() ? size.symbol()->min : size.value());
  range.set_upperbound(size.symbol() ? size.symbol()->max : size.value());
}

spec::ArrayFeatureType& describe_array(const Feature& feature, spec::FeatureDescription& description) {
  using Array = spec::ArrayFeatureType;
  description.set_name(feature.name);
  Array& array = *description.mutable_type()->mutable_multiarraytype();
  switch (feature.type.dtype()) {
    case DType::Float16: array.set_datatype(Array::FLOAT16); break;
    case DType::Float32: array.set_datatype(Array::FLOAT32); break;
    case DType::Int8: array.set_datatype(Array::INT8); break;
    default: array.set_datatype(Array::INT32);
  }
  return array;
}

void add_sizes(const Ints& sizes, google::protobuf::RepeatedField<int64_t>* field) {
  field->Add(sizes.begin(), sizes.end());
}

}  // namespace

mil::ValueType type_message(const Type& type) {
  mil::ValueType message;
  if (type.is_list()) {
    *message.mutable_listtype()->mutable_type() = type_message(type.element());
    message.mutable_listtype()->mutable_length()->mutable_unknown();
    return message;
  }
  mil::TensorType& tensor = *message.mutable_tensortype();
  tensor.set_datatype(static_cast<mil::DataType>(coreml::mil_code(type.dtype()).value()));
  tensor.set_rank(type.rank());
  for (const Dim& size : type.shape()) {
    mil::Dimension& dimension = *tensor.add_dimensions();
    if (size.is_constant()) {
      dimension.mutable_constant()->set_size(size.value());
    } else {
      dimension.mutable_unknown();
    }
  }
  return message;
}

mil::Value text_message(const std::string& text) {
  mil::Value message;
  message.mutable_type()->mutable_tensortype()->set_datatype(mil::STRING);
  message.mutable_immediatevalue()->mutable_tensor()->mutable_strings()->add_values(text);
  return message;
}

mil::Value constant_message(const Constant& constant, Target target, coreml::WeightFile& weights) {
  mil::Value message;
  *message.mutable_type() = type_message({constant.dtype(), to_shape(constant.shape())});
  if (goes_to_weight_file(constant, target)) {
    message.mutable_blobfilevalue()->set_filename(coreml::weight_file_name);
    message.mutable_blobfilevalue()->set_offset(weights.add(constant));
    return message;
  }
  mil::TensorValue& tensor = *message.mutable_immediatevalue()->mutable_tensor();
  switch (constant.dtype()) {
    case DType::Float32: copy_elements<float>(constant, tensor.mutable_floats()); break;
    case DType::Int32: copy_elements<int32_t>(constant, tensor.mutable_ints()); break;
    case DType::Bool: copy_elements<bool>(constant, tensor.mutable_bools()); break;
    default: tensor.mutable_bytes()->set_values(packed_bytes(constant));
  }
  return message;
}

spec::ModelDescription description_message(const Interface& interface, const Flexibility& flexibility) {
  spec::ModelDescription description;
  for (const Feature& input : interface.inputs) {
    spec::ArrayFeatureType& array = describe_array(input, *description.add_input());
    const Shape& shape = input.type.shape();
    add_sizes(shape_at(shape, flexibility.usual), array.mutable_shape());
    if (is_fixed(shape)) continue;
    for (const Sizes& sizes : flexibility.listed)
      add_sizes(shape_at(shape, sizes), array.mutable_enumeratedshapes()->add_shapes()->mutable_shape());
    if (!flexibility.listed.empty()) continue;
    for (const Dim& size : shape) describe_range(size, *array.mutable_shaperange()->add_sizeranges());
  }
  for (const Feature& output : interface.outputs) {
    spec::ArrayFeatureType& array = describe_array(output, *description.add_output());
    if (output.type.is_fixed()) add_sizes(fixed(output.type.shape()), array.mutable_shape());
  }
  return description;
}

std::string serialised(const google::protobuf::MessageLite& message) {
  require(message.ByteSizeLong() <= INT32_MAX,
          "the integer and bool constants exceed the 2 GB of a model file; from --target iOS18 on, integers go to the "
          "weight file");
  std::string bytes;
  google::protobuf::io::StringOutputStream sink(&bytes);
  google::protobuf::io::CodedOutputStream stream(&sink);
  stream.SetSerializationDeterministic(true);
  message.SerializeWithCachedSizes(&stream);
  stream.Trim();
  return bytes;
}

void append(mil::Block& block, const mil::Operation& operation) {
  *block.mutable_unknown_fields() += wire::field(mil::Block::kOperationsFieldNumber, serialised(operation));
}

}  // namespace graphmill::to_coreml
