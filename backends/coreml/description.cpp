#include "backends/coreml/description.h"

#include "backends/coreml/message_bytes.h"
#include "formats/coreml/port_notes.h"
#include "formats/json/port_metadata.h"
#include "proto/model.pb.h"
#include "support/text.h"

namespace graphmill::to_coreml {
namespace {

void describe_metadata(const Metadata& metadata, spec::Metadata& message) {
  for (const auto& [key, raw] : metadata) {
    const std::string value = well_formed(raw);
    if (key == "author") {
      message.set_author(value);
    } else if (key == "license") {
      message.set_license(value);
    } else if (key == "description") {
      message.set_shortdescription(value);
    } else if (key == "version") {
      message.set_versionstring(value);
    } else if (!is_port_key(key) && !key.starts_with(coreml::note_key(coreml::Note::Description, ""))) {
      (*message.mutable_userdefined())[well_formed(key)] = value;
    }
  }
}

void describe_range(const Dim& size, spec::SizeRange& range) {
  range.set_lowerbound(size.symbol() ? size.symbol()->min : size.value());
  range.set_upperbound(size.symbol() ? size.symbol()->max : size.value());
}

void describe_elements(DType dtype, spec::ArrayFeatureType& array) {
  using Array = spec::ArrayFeatureType;
  switch (dtype) {
    case DType::Float16: array.set_datatype(Array::FLOAT16); break;
    case DType::Float32: array.set_datatype(Array::FLOAT32); break;
    case DType::Int8: array.set_datatype(Array::INT8); break;
    default: array.set_datatype(Array::INT32);
  }
}

void add_sizes(const Ints& sizes, google::protobuf::RepeatedField<int64_t>* field) {
  field->Add(sizes.begin(), sizes.end());
}

void describe_fixed(const Type& type, spec::ArrayFeatureType& array) {
  describe_elements(type.dtype(), array);
  if (type.is_fixed()) add_sizes(fixed(type.shape()), array.mutable_shape());
}

void describe_flexible(const Type& type, const Flexibility& flexibility, spec::ArrayFeatureType& array) {
  const Shape& shape = type.shape();
  describe_elements(type.dtype(), array);
  add_sizes(shape_at(shape, flexibility.usual), array.mutable_shape());
  if (is_fixed(shape)) return;
  for (const Sizes& sizes : flexibility.listed)
    add_sizes(shape_at(shape, sizes), array.mutable_enumeratedshapes()->add_shapes()->mutable_shape());
  if (!flexibility.listed.empty()) return;
  for (const Dim& size : shape) describe_range(size, *array.mutable_shaperange()->add_sizeranges());
}

/// Turns the description of an array into that of an image.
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

/// Nothing for an output that is an array.
std::optional<Image> image_of(const Feature& output, const Metadata& metadata) {
  const std::string colours = coreml::find_note(metadata, coreml::Note::ImageOutput, output.name);
  return colours.empty() || output.type.rank() != 4 ? std::nullopt : std::optional(Image{colours});
}

void describe_output(const Feature& output, const Metadata& metadata, spec::FeatureType& feature) {
  const std::optional<Image> image = image_of(output, metadata);
  if (!image) return describe_fixed(output.type, *feature.mutable_multiarraytype());
  spec::ArrayFeatureType& array = *feature.mutable_multiarraytype();
  describe_elements(output.type.dtype(), array);
  for (const Dim& size : output.type.shape()) {
    array.add_shape(size.is_constant() ? size.value() : 1);
    if (output.type.is_fixed()) continue;
    describe_range(size.is_constant() ? size : Dim(Symbol{.min = 1}), *array.mutable_shaperange()->add_sizeranges());
  }
  at("the output " + quote(output.name), [&] { describe_image(*image, output.type, feature); });
}

spec::FeatureType& add_feature(const std::string& name, spec::FeatureDescription* feature) {
  feature->set_name(name);
  return *feature->mutable_type();
}

/// `Message` is the description of a function, or of a model that has only one.
template <class Message>
void describe_classifier(const Classifier& classifier, Message& message) {
  spec::FeatureType& label = add_feature(classifier.label_name, message.add_output());
  spec::FeatureType& dictionary = add_feature(classifier.dictionary_name, message.add_output());
  if (classifier.has_numeric_classes) {
    label.mutable_int64type();
    dictionary.mutable_dictionarytype()->mutable_int64keytype();
  } else {
    label.mutable_stringtype();
    dictionary.mutable_dictionarytype()->mutable_stringkeytype();
  }
  message.set_predictedfeaturename(classifier.label_name);
  message.set_predictedprobabilitiesname(classifier.dictionary_name);
}

template <class Message>
void describe_function(const Signature& function, const Metadata& metadata, Message& message) {
  for (const Feature& input : function.interface.inputs) {
    if (input.next) {
      describe_fixed(input.type,
                     *add_feature(input.name, message.add_state()).mutable_statetype()->mutable_arraytype());
      continue;
    }
    spec::FeatureType& feature = add_feature(input.name, message.add_input());
    describe_flexible(input.type, function.flexibility, *feature.mutable_multiarraytype());
    if (input.image)
      at("the input " + quote(input.value->name), [&] { describe_image(*input.image, input.value->type(), feature); });
  }
  for (const Feature& output : function.interface.outputs) {
    if (output.classifier) {
      describe_classifier(*output.classifier, message);
    } else {
      describe_output(output, metadata, add_feature(output.name, message.add_output()));
    }
  }
  for (auto* features : {message.mutable_input(), message.mutable_state(), message.mutable_output()}) {
    for (spec::FeatureDescription& feature : *features)
      feature.set_shortdescription(well_formed(coreml::find_note(metadata, coreml::Note::Description, feature.name())));
  }
}

}  // namespace

FunctionPorts ports_of(const Signature& signature, const Program& function) {
  const Metadata notes = coreml::with_ports_renamed(function.metadata, legal_name);
  FunctionPorts ports{.name = signature.name,
                      .states = function.ports.states,
                      .dims = function.symbols(),
                      .listed_sizes = signature.flexibility.listed};
  for (Symbol& dim : ports.dims) dim.usual = signature.flexibility.usual.at(dim.name);
  for (const Feature& input : signature.interface.inputs) {
    ports.inputs.push_back(input.image
                               ? image_port(input.name, input.type, *input.image)
                               : Port{input.name, input.type, input.next ? Port::Kind::State : Port::Kind::Array});
  }
  for (const Feature& output : signature.interface.outputs) {
    const Type type = output.type.rank() == 0 ? Type(output.type.dtype(), Shape{1}) : output.type.without_local_dims();
    if (output.classifier) {
      ports.outputs = joined(std::move(ports.outputs), classifier_ports(type, *output.classifier));
    } else {
      const std::optional<Image> image = image_of(output, notes);
      ports.outputs.push_back(image ? image_port(output.name, type, *image) : Port{output.name, type});
    }
  }
  ports.inputs = with_summaries(ports.inputs, notes);
  ports.outputs = with_summaries(ports.outputs, notes);
  return ports;
}

spec::ModelDescription describe(const std::vector<Signature>& functions, const Metadata& source_metadata) {
  const Metadata metadata = coreml::with_ports_renamed(source_metadata, legal_name);
  spec::ModelDescription description;
  if (!metadata.empty()) describe_metadata(metadata, *description.mutable_metadata());
  const bool are_named = functions.size() > 1 || functions[0].name != main_function;
  if (are_named) description.set_defaultfunctionname(functions[0].name);
  for (const Signature& function : functions) {
    if (are_named) {
      spec::FunctionDescription& message = *description.add_functions();
      message.set_name(function.name);
      describe_function(function, metadata, message);
    } else {
      describe_function(function, metadata, description);
    }
    // Core ML has no field for how the pixels are normalised.
    for (const Feature& input : function.interface.inputs) {
      if (!input.image) continue;
      description.mutable_metadata()->mutable_userdefined()->try_emplace(std::string(image_key_prefix) + input.name,
                                                                         format_as(*input.image));
    }
  }
  return description;
}

std::string serialised_description(const Signature& function, const Metadata& metadata) {
  return deterministic_bytes(describe({function}, metadata));
}

}  // namespace graphmill::to_coreml
