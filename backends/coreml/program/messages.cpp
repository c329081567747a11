#include "backends/coreml/program/messages.h"

#include "backends/coreml/message_bytes.h"
#include "formats/binary/wire_format.h"
#include "proto/mil.pb.h"
#include "support/text.h"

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

mil::Value label_message(const std::string& label, bool is_numeric) {
  if (!is_numeric) return text_message(label);
  mil::Value message;
  message.mutable_type()->mutable_tensortype()->set_datatype(mil::INT64);
  message.mutable_immediatevalue()->mutable_tensor()->mutable_longints()->add_values(parse_integer(label).value_or(0));
  return message;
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

mil::Operation classify_message(const Classifier& classifier, const std::string& scores) {
  const mil::ValueType label_type = label_message("", classifier.has_numeric_classes).type();
  mil::Operation op;
  op.set_type("classify");
  (*op.mutable_attributes())["name"] = text_message(classifier.label_name);
  (*op.mutable_inputs())["probabilities"].add_arguments()->set_name(scores);

  mil::Value& classes = *(*op.mutable_inputs())["classes"].add_arguments()->mutable_value();
  *classes.mutable_type()->mutable_listtype()->mutable_type() = label_type;
  classes.mutable_type()->mutable_listtype()->mutable_length()->mutable_constant()->set_size(classifier.classes.size());
  for (const std::string& label : classifier.classes)
    *classes.mutable_immediatevalue()->mutable_list()->add_values() =
        label_message(label, classifier.has_numeric_classes);

  mil::NamedValueType& best = *op.add_outputs();
  best.set_name(classifier.label_name);
  *best.mutable_type() = label_type;
  mil::NamedValueType& dictionary = *op.add_outputs();
  dictionary.set_name(classifier.dictionary_name);
  *dictionary.mutable_type()->mutable_dictionarytype()->mutable_keytype() = label_type;
  *dictionary.mutable_type()->mutable_dictionarytype()->mutable_valuetype() =
      type_message(Type::scalar(DType::Float64));
  return op;
}

std::string serialised(const google::protobuf::MessageLite& message) {
  require(message.ByteSizeLong() <= INT32_MAX,
          "the integer and bool constants exceed the 2 GB of a model file; from --target iOS18 on, integers go to the "
          "weight file");
  return deterministic_bytes(message);
}

void append(mil::Block& block, const mil::Operation& operation) {
  *block.mutable_unknown_fields() += wire::field(mil::Block::kOperationsFieldNumber, serialised(operation));
}

}  // namespace graphmill::to_coreml
