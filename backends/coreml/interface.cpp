#include "backends/coreml/interface.h"

#include "lower/objection.h"
#include "rewrite/interface.h"
#include "support/brief_log.h"
#include "support/text.h"

namespace graphmill::to_coreml {
namespace {

DType boundary_type(DType dtype, Target target) {
  if (dtype == DType::Int8 && target >= Target::IOS26) return dtype;
  if (dtype == DType::Bool || (dtype == DType::Float16 && target < Target::IOS16)) return DType::Float32;
  return stored_type(dtype);
}

void check_feature(std::string_view kind, const std::string& name, const Type& type) {
  at([&] { return fmt::format("the {} {}", kind, quote(name)); },
     [&] {
       require(!type.is_list(), "Core ML passes no lists in or out");
       require(type.has_rank(), "Core ML needs to know its rank; give the inputs' shapes with --input");
       check_type(type);
     });
}

/// Core ML's states are float16 arrays of a fixed shape.
Objection objection_to_state(const Type& type, Target target) {
  if (is_network(target)) return {"a neural network has no states", "convert with --to program"};
  if (target < Target::IOS18) return {"Core ML has states from iOS18 on", "convert with --target iOS18"};
  if (!type.is_tensor() || !type.has_rank() || !is_float(type.dtype()) || type.rank() == 0)
    return {fmt::format("Core ML has no state of {}", type), "pass it as an input and an output"};
  return type.is_fixed() ? Objection() : Objection("a state has a fixed shape in Core ML", "give it one with --dim");
}

template <class Ports, class Name>
auto& port_named(const Ports& ports, const std::string& name, const Name& name_of) {
  return *std::ranges::find(ports, name, name_of);
}

std::vector<Program::Output> outputs_without_states(const Program& program) {
  std::vector<Program::Output> outputs = program.outputs();
  std::erase_if(outputs, [&](const Program::Output& output) { return program.ports.state_written_by(output.name); });
  return outputs;
}

void note_changes(std::string_view kind, const std::string& source_name, const Feature& feature, Texts& notes) {
  Texts changes;
  if (feature.name != source_name) changes.push_back("is named " + feature.name);
  if (feature.type.dtype() != feature.value->dtype())
    changes.push_back(fmt::format("is {} in place of {}", feature.type.dtype(), feature.value->dtype()));
  if (feature.value->rank() == 0) changes.emplace_back("has the shape [1]");
  if (!changes.empty())
    notes.push_back(fmt::format("in Core ML, the {} {} {}", kind, quote(source_name), fmt::join(changes, " and ")));
}

}  // namespace

void check_interface(const Program& program) {
  require(!program.inputs().empty(), "Core ML needs a model with an input");
  require(!outputs_without_states(program).empty(), "Core ML needs a model with an output{}",
          program.ports.states.empty() ? "" : " that is not a state");
  for (const Value* input : program.inputs()) check_feature("input", input->name, input->type());
  for (const auto& [name, value] : program.outputs()) check_feature("output", name, value->type());
}

bool lower_states(Program& program, Target target, bool are_requested, const Log& log) {
  Texts warnings;
  bool changed = false;
  for (const State& state : std::exchange(program.ports.states, {})) {
    Value& input = *find_input(program, state.input);
    if (const Objection objection = objection_to_state(input.type(), target); !objection.empty()) {
      if (are_requested) fail_usage("the state {}: {}", quote(state.input), objection);
      warnings.push_back(fmt::format("the state {} becomes an input, and the output {}: {}", quote(state.input),
                                     quote(state.output), objection));
      changed = true;
      continue;
    }
    program.ports.states.push_back(state);
    if (input.dtype() == DType::Float16) continue;
    if (!are_requested)
      warnings.push_back(fmt::format("Core ML rounds the state {} to float16 between calls", quote(state.input)));
    retype_output(program, state.output, DType::Float16);
    retype_input(program, input, DType::Float16);
    changed = true;
  }
  log_briefly(warnings, log, Log::Level::Warning);
  return changed;
}

Interface interface_of(const Program& program, Target target, UniqueNames& names, const Log& log) {
  const int64_t input_count = std::ssize(program.inputs());
  const std::vector<Program::Output> outputs = program.outputs();
  const auto ports = joined(map(program.inputs(), [](Value* input) { return Program::Output{input->name, input}; }),
                            outputs_without_states(program));
  // A name that is legal as it stands goes before one that only becomes the same.
  std::vector<Feature> features = map(ports, [&](const Program::Output& port) {
    const bool stays = legal_name(port.name) == port.name && !names.is_taken(port.name);
    const Type type = port.value->type().with_dtype(boundary_type(port.value->dtype(), target));
    return Feature{stays ? names.claim(port.name) : "", type, port.value};
  });
  Texts notes;
  for (int64_t i = 0; i < std::ssize(features); ++i) {
    Feature& feature = features[i];
    const std::string& name = ports[i].name;
    if (feature.name.empty()) feature.name = names.claim(legal_name(name));
    if (i >= input_count) {
      if (const Classifier* classifier = program.ports.classifier(name)) feature.classifier = *classifier;
    } else if (const State* state = program.ports.state_read_by(name)) {
      feature.type = feature.type.with_dtype(DType::Float16);
      feature.next = port_named(outputs, state->output, &Program::Output::name).value;
    } else {
      feature.image = program.ports.image(name);
      if (feature.type.rank() == 0) feature.type = Type(feature.type.dtype(), Shape{1});
    }
    note_changes(i >= input_count ? "output" : feature.next ? "state" : "input", name, feature, notes);
  }
  log_briefly(notes, log);
  return {sublist(features, 0, input_count), sublist(features, input_count)};
}

void name_classifier(Interface& interface, UniqueNames& names) {
  bool has_classifier = false;
  for (Feature& output : interface.outputs) {
    if (!output.classifier) continue;
    require(!std::exchange(has_classifier, true), "Core ML allows one classifier in a function, and {} is a second",
            quote(output.name));
    require(output.type.dtype() == DType::Float32, "the scores of a classifier must be float32");
    output.classifier->label_name = names.claim(legal_name(output.classifier->label_name));
    output.classifier->dictionary_name = names.claim(legal_name(output.classifier->dictionary_name));
  }
}

std::string legal_name(std::string_view name) {
  constexpr auto reserved = std::to_array<std::string_view>(
      {"any",  "bool", "program", "func", "tensor", "list",  "dict",  "tuple", "true",   "false",  "string", "bf16",
       "fp16", "fp32", "fp64",    "int8", "int16",  "int32", "int64", "uint8", "uint16", "uint32", "uint64", "state"});
  const std::string identifier = to_identifier(name, "var_");
  return contains(reserved, identifier) ? identifier + "_workaround" : identifier;
}

}  // namespace graphmill::to_coreml
