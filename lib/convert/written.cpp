#include "convert/written.h"

#include "formats/coreml/port_notes.h"
#include "ops/suppression.h"
#include "support/text.h"
#include "tensor/constant_pool.h"

namespace graphmill {

using Kind = Port::Kind;

Port image_port(std::string name, const Type& type, const Image& image) {
  const bool has_plane = type.has_rank() && type.rank() >= 2;
  return {std::move(name), type, Kind::Image,
          image.colours + " image" + (has_plane ? fmt::format(", {} x {}", type.dim(-1), type.dim(-2)) : "")};
}

std::vector<Port> classifier_ports(const Type& scores, const Classifier& classifier) {
  return {{classifier.label_name, {}, Kind::Label, classifier.has_numeric_classes ? "int64" : "string"},
          {classifier.dictionary_name, scores, Kind::Classes,
           "dictionary of " + counted(classifier.classes.size(), "score")}};
}

std::vector<Port> threshold_ports(const Op& suppression) {
  const auto port = [&](const char* name, const char* attribute, const char* summary) {
    return Port{name,
                {},
                Kind::Threshold,
                fmt::format("double, {:g} unless it is given", suppression.real(attribute)),
                summary};
  };
  return {port("iouThreshold", "iou_threshold", "The overlap above which a box suppresses another"),
          port("confidenceThreshold", "confidence_threshold", "The least confidence of a box")};
}

std::vector<Port> with_summaries(std::vector<Port> ports, const Metadata& metadata) {
  for (Port& port : ports) port.summary = coreml::find_note(metadata, coreml::Note::Description, port.name);
  return ports;
}

std::vector<Port> input_ports(const Program& program) {
  const auto port_of = [&](const Value* input) {
    if (const Image* image = program.ports.image(input->name)) return image_port(input->name, input->type(), *image);
    return Port{input->name, input->type(), program.ports.state_read_by(input->name) ? Kind::State : Kind::Array};
  };
  const Op* suppression = ops::coreml::final_suppression(program.body());
  return joined(with_summaries(map(program.inputs(), port_of), program.metadata),
                suppression ? threshold_ports(*suppression) : std::vector<Port>());
}

std::vector<Port> output_ports(const Program& program) {
  std::vector<Port> ports;
  for (const auto& [name, value] : program.outputs()) {
    const Type type = value->type().without_local_dims();
    if (const Classifier* classifier = program.ports.classifier(name)) {
      ports = joined(std::move(ports), classifier_ports(type, *classifier));
    } else if (const std::string colours = coreml::find_note(program.metadata, coreml::Note::ImageOutput, name);
               !colours.empty()) {
      ports.push_back(image_port(name, type, {colours}));
    } else {
      ports.push_back({name, type, program.ports.state_written_by(name) ? Kind::State : Kind::Array});
    }
  }
  return with_summaries(ports, program.metadata);
}

FunctionPorts ports_of(const Program& function) {
  return {function.name,         input_ports(function), output_ports(function),
          function.ports.states, function.symbols(),    function.listed_sizes};
}

std::uint64_t weight_bytes(ModelView model) {
  std::uint64_t bytes = 0;
  ConstantPool<std::uint64_t> offsets(model.size() > 1);
  for (const Program& function : model) {
    for (const Value* value : function.constants())
      offsets.intern(*value->constant(),
                     [&] { return std::exchange(bytes, bytes + value->constant()->packed_size()); });
  }
  return bytes;
}

}  // namespace graphmill
