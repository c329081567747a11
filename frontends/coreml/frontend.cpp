#include "convert/frontend.h"

#include "formats/coreml/package.h"
#include "formats/json/port_metadata.h"
#include "frontends/coreml/blocks.h"
#include "frontends/coreml/description.h"
#include "frontends/coreml/suppression.h"
#include "proto/model.pb.h"
#include "support/text.h"
#include "support/unique_names.h"

namespace graphmill {
namespace from_coreml {
namespace {

using coreml::Target;

std::string ending_of(const Path& model) {
  return lower_case((model.has_filename() ? model : model.parent_path()).extension().string());
}

bool recognises(const Path& model, std::string_view /*head*/) {
  return ending_of(model).starts_with(".mlmodel") || ending_of(model) == ".mlpackage" ||
         (is_directory(model) && exists(model / "Manifest.json"));
}

Target target_of(const mil::Function& function) {
  for (const Target target : {Target::IOS15, Target::IOS16, Target::IOS17, Target::IOS18, Target::IOS26}) {
    if (coreml::opset_name(target) == function.opset()) return target;
  }
  fail("the opset {} is unknown; the newest that graphmill reads is that of {}", quote(function.opset()),
       Target::IOS26);
}

/// Gives each state an output, which holds what the function leaves in it.
void add_states(Program& program, const mil::Function& function, const BlockReader& reader) {
  std::vector<Program::Output> outputs = program.outputs();
  UniqueNames names;
  for (const mil::NamedValueType& input : function.inputs()) names.claim(input.name());
  for (const Program::Output& output : outputs) names.claim(output.name);
  for (const mil::NamedValueType& input : function.inputs()) {
    if (!input.type().has_statetype()) continue;
    outputs.push_back({names.claim(input.name() + "_next"), &reader.value(input.name())});
    program.ports.states.push_back({input.name(), outputs.back().name});
  }
  program.set_outputs(outputs);
}

void read_function(Program& program, const mil::Function& function, InputDescriptions inputs, Literals& literals,
                   InputShapes& shapes) {
  BlockReader reader(program, literals, target_of(function));
  require(function.block_specializations().contains(function.opset()), "it has no block for its opset");
  const mil::Block& block = function.block_specializations().at(function.opset());
  for (const mil::NamedValueType& input : function.inputs()) {
    at("input " + quote(input.name()), [&] {
      const Type declared = read_type(input.type());
      require(declared.is_tensor(), "it is not a tensor of numbers");
      reader.define(input.name(), &shapes.add_input(program, input.name(), inputs.type_of(input.name(), declared)));
    });
  }
  take_ports_from_metadata(program);  // for how images are normalised
  inputs.mark_images(program.ports);
  program.listed_sizes = inputs.listed_sizes();
  reader.read_ops(block);
  program.set_outputs(reader.outputs(block));
  add_states(program, function, reader);
  require(!program.outputs().empty(), "it has no outputs");
}

Model read_model(const spec::Model& message, const Path& file, InputShapes& shapes, const ImportContext& context) {
  require(message.has_mlprogram(),
          "it holds no ML program, alone or before a suppression; read a neural network or a pipeline of them with "
          "--from neuralnetwork");
  const auto& bodies = message.mlprogram().functions();
  Literals literals(file);
  Model model;
  for (const spec::FunctionDescription& function : described_functions(message.description())) {
    if (!context.wants(function.name())) continue;
    require(bodies.contains(function.name()), "it has no function {}", quote(function.name()));
    Program& program = model.functions.emplace_back();
    program.name = function.name();
    program.metadata = read_metadata(message.description());
    in_function(model, program, [&] {
      read_function(program, bodies.at(function.name()), InputDescriptions(function), literals, shapes);
    });
  }
  return model;
}

Model load(const Path& package, InputShapes& shapes, const ImportContext& context) {
  require(!ending_of(package).starts_with(".mlmodel"),
          "this is no package; give the .mlpackage that a compiled model was made from, or read an .mlmodel with "
          "--from neuralnetwork");
  const Path file = coreml::model_file_in(package);
  spec::Model model;
  require(model.ParseFromString(read_file(file)), "{} is not a Core ML model, or is cut short",
          printable(file.filename().string()));
  if (!is_detector(model)) return read_model(model, file, shapes, context);

  spec::Model& network = *model.mutable_pipeline()->mutable_models(0);
  for (const auto& [key, value] : read_metadata(model.description()))
    (*network.mutable_description()->mutable_metadata()->mutable_userdefined())[key] = value;
  Model detector = read_model(network, file, shapes, context);
  for (Program& function : detector.functions) append_suppression(function, model.pipeline().models(1));
  return detector;
}

}  // namespace
}  // namespace from_coreml

/// Follows Apple's definitions of the ops, and so is a check of our own writer.
Frontend program_frontend() {
  return {.name = "program",
          .description = "A Core ML package (.mlpackage) that holds an ML program",
          .recognises = from_coreml::recognises,
          .load = from_coreml::load,
          .specification_version = from_coreml::specification_version};
}

}  // namespace graphmill
