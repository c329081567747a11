#include "inspect/swift.h"

#include "convert/written.h"
#include "formats/coreml/port_notes.h"
#include "inspect/swift_templates.h"
#include "ops/suppression.h"
#include "rewrite/kv_cache.h"
#include "support/text.h"
#include "support/unique_names.h"

namespace graphmill {
namespace {

using Kind = Port::Kind;
using fmt::arg;

std::string literal(std::string_view text) {
  std::string escaped;
  for (const char c : printable(text)) escaped += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
  return '"' + escaped + '"';
}

std::string identifier(std::string_view name) {
  const std::string word = to_identifier(name, "x");
  constexpr auto keywords = std::to_array<std::string_view>({"Any",         "Self",
                                                             "as",          "associatedtype",
                                                             "break",       "case",
                                                             "catch",       "class",
                                                             "continue",    "default",
                                                             "defer",       "deinit",
                                                             "do",          "else",
                                                             "enum",        "extension",
                                                             "fallthrough", "false",
                                                             "fileprivate", "for",
                                                             "func",        "guard",
                                                             "if",          "import",
                                                             "in",          "init",
                                                             "inout",       "internal",
                                                             "is",          "let",
                                                             "nil",         "operator",
                                                             "private",     "precedencegroup",
                                                             "protocol",    "public",
                                                             "repeat",      "rethrows",
                                                             "return",      "self",
                                                             "static",      "struct",
                                                             "subscript",   "super",
                                                             "switch",      "throw",
                                                             "throws",      "true",
                                                             "try",         "typealias",
                                                             "var",         "where",
                                                             "while"});
  return contains(keywords, word) || word.find_first_not_of('_') == std::string::npos ? word + "Value" : word;
}

std::vector<Port> without_states(std::vector<Port> ports) {
  std::erase_if(ports, [](const Port& port) { return port.kind == Kind::State; });
  return ports;
}

/// How Swift holds a feature, and the property of MLFeatureValue that gives it.
struct SwiftType {
  std::string name;
  std::string property;
};

SwiftType swift_type(const Port& port) {
  switch (port.kind) {
    case Kind::Image: return {"CVPixelBuffer", "imageBufferValue!"};
    case Kind::Label:
      return port.description == "int64" ? SwiftType{"Int64", "int64Value"} : SwiftType{"String", "stringValue"};
    case Kind::Classes: return {"[AnyHashable: NSNumber]", "dictionaryValue"};
    case Kind::Threshold: return {"Double", "doubleValue"};
    default: return {"MLMultiArray", "multiArrayValue!"};
  }
}

std::string model_property(ModelView model, const Program& function) {
  return model.has_named_functions() ? identifier(function.name) + "Model" : "model";
}

/// Functions share the states of one name, so those with the same first state share an MLState.
std::string state_property(ModelView model, const Program& function) {
  if (function.ports.states.empty()) return "";
  const auto has_states = [](const Program& other) { return !other.ports.states.empty(); };
  const auto shares = [&](const Program& other) {
    return other.ports.state_read_by(function.ports.states[0].input) != nullptr;
  };
  const Program& owner = *std::ranges::find_if(model, shares);
  return &owner == &*std::ranges::find_if(model, has_states) ? "state" : identifier(owner.name) + "State";
}

std::string method_for(ModelView model, const Program& function) {
  const std::vector<Port> inputs = without_states(input_ports(function));
  const std::vector<Port> outputs = without_states(output_ports(function));
  const auto list = [](const std::vector<Port>& ports, const auto& item, std::string_view separator = ", ") {
    return fmt::to_string(fmt::join(map(ports, item), separator));
  };
  const auto typed = [](const Port& port) { return identifier(port.name) + ": " + swift_type(port).name; };
  const auto comment = [](const Port& port) {
    return fmt::format("    /// - {}: {}{}{}\n", identifier(port.name), printable(port.type_text()),
                       port.summary.empty() ? "" : ". ", printable(port.summary));
  };
  const auto feature = [](const Port& port) {
    const char* label = port.kind == Kind::Image       ? "pixelBuffer"
                        : port.kind == Kind::Threshold ? "double"
                                                       : "multiArray";
    return fmt::format("            {}: MLFeatureValue({}: {}),\n", literal(port.name), label, identifier(port.name));
  };
  const auto result = [](const Port& port) {
    return fmt::format("modelOutputs.featureValue(for: {})!.{}", literal(port.name), swift_type(port).property);
  };
  const std::string state = state_property(model, function);
  const auto tuple = [&](const std::string& items) { return outputs.size() == 1 ? items : "(" + items + ")"; };
  return fmt::format(swift::method, arg("comments", list(joined(inputs, outputs), comment, "")),
                     arg("name", model.has_named_functions() ? identifier(function.name) : "predict"),
                     arg("parameters", list(inputs, typed)),
                     arg("type", outputs.size() == 1 ? swift_type(outputs[0]).name : tuple(list(outputs, typed))),
                     arg("features", inputs.empty() ? "            :\n" : list(inputs, feature, "")),
                     arg("model", model_property(model, function)),
                     arg("state", state.empty() ? "" : ", using: self." + state),
                     arg("results", tuple(list(outputs, result, ",\n                "))));
}

std::string vision_method(const Program& function) {
  const std::vector<Port> inputs = input_ports(function);
  if (inputs[0].kind != Kind::Image) return "";
  if (const Op* suppression = ops::coreml::final_suppression(function.body()))
    return fmt::format(swift::detect, arg("iou", suppression->real("iou_threshold")),
                       arg("confidence", suppression->real("confidence_threshold")));
  if (inputs.size() > 1) return "";
  const bool classifies = !function.ports.classifiers.empty();
  const bool gives_image = std::ranges::count(output_ports(function), Kind::Image, &Port::kind) > 0;
  return fmt::format(swift::observe, arg("name", classifies ? "classify" : "observe"),
                     arg("crop", classifies ? "centerCrop" : "scaleFill"),
                     arg("observation", classifies    ? "VNClassificationObservation"
                                        : gives_image ? "VNPixelBufferObservation"
                                                      : "VNCoreMLFeatureValueObservation"));
}

const Value* input_in_role(const Program& function, std::string_view role) {
  for (const Value* input : function.inputs()) {
    if (coreml::find_note(function.metadata, coreml::Note::Role, input->name) == role && input->rank() == 2)
      return input;
  }
  return nullptr;
}

/// Empty unless the model takes tokens, holds their cache, and is whole.
std::string decoding_methods(ModelView model) {
  std::vector<const Program*> decoders;
  for (const Program& function : model) {
    if (input_in_role(function, "tokens") && !function.ports.states.empty()) decoders.push_back(&function);
  }
  const auto capacity = model.metadata().find(kv_cache_key);
  if (decoders.empty() || capacity == model.metadata().end() || model.metadata().contains("graphmill.chunk")) return "";
  const Program& first = *decoders[0];
  Texts calls;
  std::ranges::stable_sort(decoders, std::greater(),
                           [](const Program* one) { return input_in_role(*one, "tokens")->shape()[1].bounds().max; });
  for (const Program* function : decoders) {
    const Dim& length = input_in_role(*function, "tokens")->shape()[1];
    Ints listed = length.symbol() ? length.symbol()->sizes : Ints();
    std::ranges::sort(listed, std::greater());
    for (const Dim& some : listed.empty() ? Shape{length} : to_shape(listed))
      calls.push_back(
          fmt::format("({}, {}...{})", model_property(model, *function), some.bounds().min, some.bounds().max));
  }
  std::string inputs;
  if (const Value* positions = input_in_role(first, "positions"))
    inputs += fmt::format(swift::positions, literal(positions->name));
  if (const Value* mask = input_in_role(first, "mask")) inputs += fmt::format(swift::mask, literal(mask->name));
  return fmt::format(swift::decode, arg("capacity", parse_integer(capacity->second).value_or(0)),
                     arg("calls", fmt::join(calls, ", ")), arg("tokens", literal(input_in_role(first, "tokens")->name)),
                     arg("inputs", inputs), arg("state", state_property(model, first)),
                     arg("logits", literal(without_states(output_ports(first)).at(0).name)));
}

}  // namespace

std::string swift_for(ModelView model, const std::string& name) {
  std::string properties;
  std::string loads;
  std::string states;
  std::string methods;
  for (const Program& function : model) {
    const std::string property = model_property(model, function);
    properties += fmt::format("    let {}: MLModel\n", property);
    loads += model.has_named_functions() ? fmt::format(swift::load_function, property, literal(function.name))
                                         : swift::load_model;
    const std::string state = state_property(model, function);
    if (const std::string declared = fmt::format("    private var {}: MLState\n", state);
        !state.empty() && properties.find(declared) == std::string::npos) {
      properties += declared;
      states += fmt::format("        {} = {}.makeState()\n", state, property);
    }
    methods += method_for(model, function);
  }
  const std::string vision =
      model.has_named_functions() || model.front().inputs().empty() ? "" : vision_method(model.front());
  const std::string decoding = decoding_methods(model);
  if (!states.empty())
    methods += fmt::format(swift::reset, states + (decoding.empty() ? "" : "        position = 0\n"));
  return fmt::format(swift::file, arg("vision", vision.empty() ? "" : "import Vision\n"),
                     arg("name", identifier(name + "Runner")), arg("resource", literal(name)),
                     arg("properties", properties), arg("loads", loads + states),
                     arg("methods", methods + vision + decoding));
}

}  // namespace graphmill
