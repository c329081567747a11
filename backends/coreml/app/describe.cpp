#include "backends/coreml/app/describe.h"

#include "backends/coreml/program/messages.h"
#include "formats/json/ports.h"
#include "proto/model.pb.h"
#include "support/text.h"

namespace graphmill::to_coreml {
namespace {

/// Core ML does not load a message whose text is not UTF-8.
std::string well_formed(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::size_t length = utf8_length(text);
    result += length > 0 ? std::string(text.substr(0, length)) : printable(text.substr(0, 1));
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
  return result;
}

void describe_metadata(const Program& program, spec::Metadata& message) {
  for (const auto& [key, raw] : program.metadata) {
    const std::string value = well_formed(raw);
    if (key == "author") {
      message.set_author(value);
    } else if (key == "license") {
      message.set_license(value);
    } else if (key == "description") {
      message.set_shortdescription(value);
    } else if (key == "version") {
      message.set_versionstring(value);
    } else if (!is_app_feature(key)) {
      (*message.mutable_userdefined())[well_formed(key)] = value;
    }
  }
}

void describe_image(const Image& image, const Type& type, spec::FeatureType& feature) {
  using Message = spec::ImageFeatureType;
  const spec::ArrayFeatureType array = feature.multiarraytype();
  const bool is_half = array.datatype() == spec::ArrayFeatureType::FLOAT16 && image.colours == "grey";
  const bool fits = is_half || array.datatype() == spec::ArrayFeatureType::FLOAT32;
  require(fits && type.rank() == 4 && type.dim(0) == 1 && type.dim(1) == image.channels(),
          "it is marked as an image, which {} cannot be", type);
  Message& message = *feature.mutable_imagetype();
  const Message::ColorSpace grey = is_half ? Message::GRAYSCALE_FLOAT16 : Message::GRAYSCALE;
  message.set_colorspace(image.colours == "grey" ? grey : image.colours == "BGR" ? Message::BGR : Message::RGB);
  message.set_height(array.shape(2));
  message.set_width(array.shape(3));
  for (const auto& shape : array.enumeratedshapes().shapes()) {
    Message::ImageSize& size = *message.mutable_enumeratedsizes()->add_sizes();
    size.set_height(shape.shape(2));
    size.set_width(shape.shape(3));
  }
  if (!array.has_shaperange()) return;
  *message.mutable_imagesizerange()->mutable_heightrange() = array.shaperange().sizeranges(2);
  *message.mutable_imagesizerange()->mutable_widthrange() = array.shaperange().sizeranges(3);
}

mil::Value label_message(const std::string& label, bool is_numeric) {
  if (!is_numeric) return text_message(label);
  mil::Value message;
  message.mutable_type()->mutable_tensortype()->set_datatype(mil::INT64);
  message.mutable_immediatevalue()->mutable_tensor()->mutable_longints()->add_values(parse_integer(label).value_or(0));
  return message;
}

mil::Operation classify(const Classifier& classifier, const std::string& scores) {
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

/// The best class and the dictionary take the place of the output at `position`.
void describe_classifier(const Classifier& classifier, int position, spec::Model& model) {
  spec::ModelDescription& description = *model.mutable_description();
  mil::Function& function = model.mutable_mlprogram()->mutable_functions()->at("main");
  mil::Block& block = function.mutable_block_specializations()->at(function.opset());
  spec::FeatureDescription& dictionary = *description.mutable_output(position);
  require(dictionary.type().multiarraytype().datatype() == spec::ArrayFeatureType::FLOAT32,
          "the scores of a classifier must be float32");
  append(block, classify(classifier, dictionary.name()));

  spec::FeatureDescription& label = *description.add_output();
  label.set_name(classifier.label_name);
  dictionary.set_name(classifier.dictionary_name);
  if (classifier.has_numeric_classes) {
    label.mutable_type()->mutable_int64type();
    dictionary.mutable_type()->mutable_dictionarytype()->mutable_int64keytype();
  } else {
    label.mutable_type()->mutable_stringtype();
    dictionary.mutable_type()->mutable_dictionarytype()->mutable_stringkeytype();
  }
  description.set_predictedfeaturename(label.name());
  description.set_predictedprobabilitiesname(dictionary.name());
  for (int i = description.output_size() - 1; i > position; --i) description.mutable_output()->SwapElements(i, i - 1);
  block.clear_outputs();
  for (const spec::FeatureDescription& output : description.output()) block.add_outputs(output.name());
}

}  // namespace

void describe_for_apps(spec::Model& model, const Program& program, UniqueNames& names) {
  spec::ModelDescription& description = *model.mutable_description();
  if (!program.metadata.empty()) describe_metadata(program, *description.mutable_metadata());
  for (int i = 0; const Value* input : program.inputs()) {
    spec::FeatureDescription& feature = *description.mutable_input(i++);
    const std::optional<Image> image = image_at(program, input->name);
    if (!image) continue;
    at("the input " + quote(input->name), [&] { describe_image(*image, input->type(), *feature.mutable_type()); });
    (*description.mutable_metadata()->mutable_userdefined())[std::string(image_key_prefix) + feature.name()] =
        format_as(*image);
  }
  for (int i = 0; const Program::Output& output : program.outputs()) {
    if (std::optional<Classifier> classifier = classifier_at(program, output.name)) {
      classifier->label_name = names.claim(legal_name(classifier->label_name));
      classifier->dictionary_name = names.claim(legal_name(classifier->dictionary_name));
      return describe_classifier(*classifier, i, model);
    }
    ++i;
  }
}

}  // namespace graphmill::to_coreml
