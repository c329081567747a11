#include "convert/report_text.h"

#include "support/text.h"
#include "support/version.h"

namespace graphmill {
namespace {

/// A number, a name or an expression, or null where nothing is known.
Json to_json(const Dim& dim) {
  if (dim.is_constant()) return dim.value();
  return dim.symbol() ? Json(dim.symbol()->name) : dim.is_unknown() ? Json() : Json(format_as(dim));
}

Json to_json(const PassRecord& record) {
  return Json::object()
      .set("stage", record.stage)
      .set("pass", record.pass)
      .set("group", record.group.empty() ? Json() : record.group)
      .set("function", record.function)
      .set("changed", record.changed)
      .set("seconds", record.seconds)
      .set("ops_before", record.ops_before)
      .set("ops_after", record.ops_after);
}

std::string_view name_of(Port::Kind kind) {
  constexpr std::array names{"array", "image", "label", "classes", "state", "threshold"};
  return names[static_cast<std::size_t>(kind)];
}

/// "1..512", "64, 128 (128 by default)"
std::string sizes_text(const Symbol& dim) {
  const std::string usual = dim.usual ? fmt::format(" ({} by default)", *dim.usual) : "";
  if (!dim.sizes.empty()) return fmt::format("{}{}", fmt::join(dim.sizes, ", "), usual);
  return dim.is_bounded() ? fmt::format("{}..{}{}", dim.min, dim.max, usual) : fmt::format("{} or more", dim.min);
}

/// "height 480, width 640"
std::string combination_text(const std::map<std::string, int64_t>& sizes) {
  const auto item = [](const auto& size) { return fmt::format("{} {}", printable(size.first), size.second); };
  return fmt::to_string(fmt::join(map(sizes, item), ", "));
}

Json to_json(const Symbol& dim) {
  Json json = Json::object().set("min", dim.min).set("max", dim.is_bounded() ? Json(dim.max) : Json());
  if (!dim.sizes.empty()) json.set("sizes", dim.sizes);
  return dim.usual ? json.set("default", *dim.usual) : json;
}

std::string lines(std::string_view role, Texts items, std::size_t most) {
  if (items.size() > most) {
    items[most - 1] = fmt::format("... and {} more", items.size() - most + 1);
    items.resize(most);
  }
  std::string text;
  for (const std::string& item : items) text += fmt::format("  {:<7} {}\n", role, item);
  return text;
}

Texts described(const std::vector<Port>& ports, bool are_states) {
  Texts texts;
  for (const Port& port : ports) {
    if ((port.kind == Port::Kind::State) != are_states) continue;
    texts.push_back(printable(port.name) + ": " + port.type_text() +
                    (port.summary.empty() ? "" : "  " + quote(port.summary)));
  }
  return texts;
}

std::string table_of(const std::vector<WeightChoice>& choices) {
  if (choices.empty()) return "";
  const std::size_t width =
      std::max(std::ranges::max(map(choices, [](const auto& one) { return one.name.size(); })), sizeof "weight");
  std::string text = fmt::format("{:{}}  {:>10}  {:16}  {:>6}\n", "weight", width, "bytes", "choice", "error");
  for (const auto& [name, scheme, bytes, noise] : choices)
    text += fmt::format("{:{}}  {:>10}  {:16}  {:>6}\n", name, width, bytes, scheme, percent(noise));
  return text;
}

Json to_json(const WeightChoice& choice) {
  return Json::object()
      .set("name", choice.name)
      .set("bytes", choice.bytes)
      .set("choice", choice.scheme)
      .set("error", choice.noise);
}

bool are_named(const std::vector<FunctionPorts>& functions) {
  return std::ranges::any_of(functions, [](const FunctionPorts& function) { return function.name != main_function; });
}

}  // namespace

std::string ports_text(const std::vector<FunctionPorts>& functions, std::size_t most_listed) {
  std::string text;
  for (const FunctionPorts& function : functions) {
    Texts dims;
    for (const Symbol& dim : function.dims) {
      if (dim.min > 0 || dim.is_bounded()) dims.push_back(printable(dim.name) + ": " + sizes_text(dim));
    }
    if (function.dims.size() > 1 && !function.listed_sizes.empty()) dims = map(function.listed_sizes, combination_text);
    if (are_named(functions)) text += fmt::format("function {}\n", printable(function.name));
    text += lines("input", described(function.inputs, false), most_listed);
    text += lines("state", described(function.inputs, true), most_listed);
    text += lines("output", described(function.outputs, false), most_listed);
    text += lines("size", dims, most_listed);
  }
  return text;
}

std::string summary_text(const Report& report) {
  constexpr std::size_t most_listed = 4;
  std::string text =
      table_of(report.choices) + fmt::format("wrote {} ({}, {}) in {:.2f} s\n", printable(report.output.string()),
                                             report.to, human_bytes(report.output_bytes), report.seconds);
  const int64_t unlisted = std::ssize(report.functions) - 2;
  text += ports_text(sublist(report.functions, 0, 2), report.functions.size() > 1 ? most_listed / 2 : most_listed);
  if (are_named(report.functions))
    text += unlisted > 0 ? fmt::format("in all, with {}\n", counted(unlisted, "more function")) : "in all\n";
  text += fmt::format("  ops     {} -> {}\n  weights {} -> {}\n", report.ops_before, report.ops_after,
                      human_bytes(report.weight_bytes_before), human_bytes(report.weight_bytes_after));
  return text + (report.verification ? summary_text(*report.verification) : "");
}

std::string profile_text(const Report& report) {
  std::string text = fmt::format("{:<9} {:<36} {:>9} {:>8} {:>8}\n", "stage", "pass", "ms", "ops", "change");
  for (std::string_view function; const PassRecord& pass : report.passes) {
    if (are_named(report.functions) && std::exchange(function, pass.function) != pass.function)
      text += fmt::format("function {}\n", printable(function));
    const std::string name = pass.group.empty() || pass.group == pass.pass ? pass.pass : pass.group + "/" + pass.pass;
    const std::string change =
        pass.changed ? fmt::format("{:+}", static_cast<int64_t>(pass.ops_after - pass.ops_before)) : "";
    text += fmt::format("{:<9} {:<36} {:>9.2f} {:>8} {:>8}\n", pass.stage, printable(name), pass.seconds * 1000,
                        pass.ops_after, change);
  }
  return text;
}

Json to_json(const std::vector<Port>& ports) {
  return map(ports, [](const Port& port) {
    const Type& type = port.type;
    return Json::object()
        .set("name", port.name)
        .set("kind", name_of(port.kind))
        .set("type", port.type_text())
        .set("description", port.summary)
        .set("dtype", type.is_unknown() ? Json() : name_of(type.dtype()))
        .set("shape", type.has_rank() ? map(type.shape(), [](const Dim& dim) { return to_json(dim); }) : Json());
  });
}

Json to_json(const std::vector<FunctionPorts>& functions) {
  return map(functions, [](const FunctionPorts& function) {
    Json states = Json::object();
    for (const auto& [input, output] : function.states) states.set(input, output);
    Json dims = Json::object();
    for (const Symbol& dim : function.dims) dims.set(dim.name, to_json(dim));
    const auto combination = [](const std::map<std::string, int64_t>& sizes) {
      Json json = Json::object();
      for (const auto& [name, size] : sizes) json.set(name, size);
      return json;
    };
    return Json::object()
        .set("name", function.name)
        .set("inputs", to_json(function.inputs))
        .set("outputs", to_json(function.outputs))
        .set("states", states)
        .set("dims", dims)
        .set("listed_sizes", map(function.listed_sizes, combination));
  });
}

Json to_json(const Report& report) {
  return Json::object()
      .set("graphmill", version())
      .set("model", report.model.string())
      .set("output", report.output.string())
      .set("from", report.from)
      .set("to", report.to)
      .set("inputs", to_json(report.inputs))
      .set("outputs", to_json(report.outputs))
      .set("functions", to_json(report.functions))
      .set("ops_before", report.ops_before)
      .set("ops_after", report.ops_after)
      .set("weight_bytes_before", report.weight_bytes_before)
      .set("weight_bytes_after", report.weight_bytes_after)
      .set("output_bytes", report.output_bytes)
      .set("chunks", map(report.chunks, [](const Path& path) { return path.string(); }))
      .set("seconds", report.seconds)
      .set("passes", map(report.passes, [](const PassRecord& record) { return to_json(record); }))
      .set("choices", map(report.choices, [](const WeightChoice& choice) { return to_json(choice); }))
      .set("verification", report.verification ? to_json(*report.verification) : Json())
      .set("error", report.error.empty() ? Json() : report.error)
      .set("notes", report.notes)
      .set("warnings", report.warnings);
}

}  // namespace graphmill
