#include "backends/coreml/interface.h"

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

void report_changes(std::string_view kind, const std::string& source_name, const Feature& feature, const Log& log) {
  Texts changes;
  if (feature.name != source_name) changes.push_back("is named " + feature.name);
  if (feature.type.dtype() != feature.value->dtype())
    changes.push_back(fmt::format("is {} in place of {}", feature.type.dtype(), feature.value->dtype()));
  if (feature.value->rank() == 0) changes.emplace_back("has the shape [1]");
  if (!changes.empty()) log.info("in Core ML, the {} {} {}", kind, quote(source_name), fmt::join(changes, " and "));
}

}  // namespace

void check_interface(const Program& program) {
  require(!program.inputs().empty(), "Core ML needs a model with an input");
  require(!program.outputs().empty(), "Core ML needs a model with an output");
  for (const Value* input : program.inputs()) check_feature("input", input->name, input->type());
  for (const auto& [name, value] : program.outputs()) check_feature("output", name, value->type());
}

Interface interface_of(const Program& program, Target target, UniqueNames& names, const Log& log) {
  const int64_t input_count = std::ssize(program.inputs());
  const auto ports = joined(map(program.inputs(), [](Value* input) { return Program::Output{input->name, input}; }),
                            program.outputs());
  // A name that is legal as it stands goes before one that only becomes the same.
  std::vector<Feature> features = map(ports, [&](const Program::Output& port) {
    const bool stays = legal_name(port.name) == port.name && !names.is_taken(port.name);
    const Type type = port.value->type().with_dtype(boundary_type(port.value->dtype(), target));
    return Feature{stays ? names.claim(port.name) : "", type, port.value};
  });
  for (int64_t i = 0; i < std::ssize(features); ++i) {
    Feature& feature = features[i];
    if (feature.name.empty()) feature.name = names.claim(legal_name(ports[i].name));
    if (i < input_count && feature.type.rank() == 0) feature.type = Type(feature.type.dtype(), Shape{1});
    report_changes(i < input_count ? "input" : "output", ports[i].name, feature, log);
  }
  return {sublist(features, 0, input_count), sublist(features, input_count)};
}

std::string legal_name(std::string_view name) {
  constexpr auto reserved = std::to_array<std::string_view>(
      {"any",  "bool", "program", "func", "tensor", "list",  "dict",  "tuple", "true",   "false",  "string", "bf16",
       "fp16", "fp32", "fp64",    "int8", "int16",  "int32", "int64", "uint8", "uint16", "uint32", "uint64", "state"});
  const std::string identifier = to_identifier(name, "var_");
  return contains(reserved, identifier) ? identifier + "_workaround" : identifier;
}

}  // namespace graphmill::to_coreml
