#include "backends/coreml/app/adapt.h"
#include "backends/coreml/steps.h"
#include "formats/coreml/port_notes.h"
#include "ops/suppression.h"
#include "rewrite/interface.h"
#include "support/text.h"

namespace graphmill::to_coreml {

bool describe_ports(Program& program, const Context& context) {
  const Texts known = port_names(program);
  for (const std::string& word : context.flags.texts("describe")) {
    // Both the name and the text may hold a `=`.
    const auto is_named = [&](const std::string& name) { return word.starts_with(name + "="); };
    const auto port = std::ranges::find_if(known, is_named);
    if (port != known.end()) {
      program.metadata[coreml::note_key(coreml::Note::Description, *port)] = word.substr(port->size() + 1);
    } else if (std::ranges::none_of(context.model_ports, is_named)) {
      if (!contains(word, '=')) fail_usage("--describe {}: expected NAME=TEXT", printable(word));
      fail_usage("--describe: {}", unknown_name("input or output", word.substr(0, word.find('=')), known));
    }
  }
  return context.flags.is_given("describe");
}

bool narrow_ports(Program& program, const Context& context) {
  if (!context.flags.flag("float16-ports")) return false;
  if (target_of(context) < Target::IOS16)
    fail_usage("--float16-ports: Core ML has them from iOS16 on; convert with --target iOS16");
  const Ports& ports = program.ports;
  const auto is_wide = [](const Value& value) { return value.type().is_tensor() && is_float(value.dtype()); };
  for (Value* input : program.inputs()) {
    if (is_wide(*input) && !ports.image(input->name) && !ports.state_read_by(input->name))
      retype_input(program, *input, DType::Float16);
  }
  if (ops::coreml::final_suppression(program.body())) return true;
  for (const auto& [name, value] : program.outputs()) {
    const bool is_image = !coreml::find_note(program.metadata, coreml::Note::ImageOutput, name).empty();
    if (is_wide(*value) && !is_image && !ports.classifier(name) && !ports.state_written_by(name))
      retype_output(program, name, DType::Float16);
  }
  return true;
}

}  // namespace graphmill::to_coreml
