#include "formats/json/port_metadata.h"

#include "formats/json/attributes.h"
#include "support/text.h"

namespace graphmill {
namespace {

constexpr std::string_view classifier_key_prefix = "graphmill.classifier.";
constexpr std::string_view state_key_prefix = "graphmill.state.";

std::string key(std::string_view prefix, const std::string& port) { return std::string(prefix) + port; }

template <class Port>
Port parse(const Metadata::value_type& entry) {
  const JsonNode json = JsonNode::parse(entry.second, "metadata " + quote(entry.first), ExitStatus::BadModel);
  const Attributes fields = read_attributes(json);
  return json.blame([&] { return Port::from(fields); });
}

}  // namespace

bool is_port_key(std::string_view key) {
  return key.starts_with(image_key_prefix) || key.starts_with(classifier_key_prefix) ||
         key.starts_with(state_key_prefix);
}

std::string format_as(const Image& image) { return to_json(image.attributes()).one_line(); }

Metadata metadata_with_ports(const Program& program) {
  Metadata metadata = program.metadata;
  for (const auto& [input, image] : program.ports.images) metadata[key(image_key_prefix, input)] = format_as(image);
  for (const auto& [output, classifier] : program.ports.classifiers)
    metadata[key(classifier_key_prefix, output)] = to_json(classifier.attributes()).one_line();
  for (const auto& [input, output] : program.ports.states) metadata[key(state_key_prefix, input)] = output;
  return metadata;
}

void take_ports_from_metadata(Program& program) {
  Metadata& metadata = program.metadata;
  const std::vector<Program::Output> outputs = program.outputs();
  for (const Value* input : program.inputs()) {
    if (const auto image = metadata.find(key(image_key_prefix, input->name)); image != metadata.end())
      program.ports.images[input->name] = parse<Image>(*image);
    const auto state = metadata.find(key(state_key_prefix, input->name));
    if (state != metadata.end() && std::ranges::count(outputs, state->second, &Program::Output::name) > 0)
      program.ports.states.push_back({input->name, state->second});
  }
  for (const Program::Output& output : outputs) {
    if (const auto classifier = metadata.find(key(classifier_key_prefix, output.name)); classifier != metadata.end())
      program.ports.classifiers[output.name] = parse<Classifier>(*classifier);
  }
  std::erase_if(metadata, [](const auto& entry) { return is_port_key(entry.first); });
}

}  // namespace graphmill
