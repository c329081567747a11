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
      .set("changed", record.changed)
      .set("seconds", record.seconds)
      .set("ops_before", record.ops_before)
      .set("ops_after", record.ops_after);
}

}  // namespace

std::string ports_text(const std::vector<Port>& inputs, const std::vector<Port>& outputs) {
  std::string text;
  for (const auto& [name, type] : inputs) text += fmt::format("  input   {}: {}\n", printable(name), type);
  for (const auto& [name, type] : outputs) text += fmt::format("  output  {}: {}\n", printable(name), type);
  return text;
}

std::string summary_text(const Report& report) {
  return fmt::format("wrote {} ({}, {}) in {:.2f} s\n{}  ops     {} -> {}\n  weights {} -> {}\n{}",
                     printable(report.output.string()), report.to, human_bytes(report.output_bytes), report.seconds,
                     ports_text(report.inputs, report.outputs), report.ops_before, report.ops_after,
                     human_bytes(report.weight_bytes_before), human_bytes(report.weight_bytes_after),
                     report.verification ? summary_text(*report.verification) : "");
}

std::string profile_text(const Report& report) {
  std::string text = fmt::format("{:<9} {:<36} {:>9} {:>8} {:>8}\n", "stage", "pass", "ms", "ops", "change");
  for (const PassRecord& pass : report.passes) {
    const std::string change =
        pass.changed ? fmt::format("{:+}", static_cast<int64_t>(pass.ops_after - pass.ops_before)) : "";
    text += fmt::format("{:<9} {:<36} {:>9.2f} {:>8} {:>8}\n", pass.stage, printable(pass.pass), pass.seconds * 1000,
                        pass.ops_after, change);
  }
  return text;
}

Json to_json(const std::vector<Port>& ports) {
  return map(ports, [](const Port& port) {
    const Type& type = port.type;
    return Json::object()
        .set("name", port.name)
        .set("type", format_as(type))
        .set("dtype", type.is_unknown() ? Json() : name_of(type.dtype()))
        .set("shape", type.has_rank() ? map(type.shape(), [](const Dim& dim) { return to_json(dim); }) : Json());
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
      .set("ops_before", report.ops_before)
      .set("ops_after", report.ops_after)
      .set("weight_bytes_before", report.weight_bytes_before)
      .set("weight_bytes_after", report.weight_bytes_after)
      .set("output_bytes", report.output_bytes)
      .set("seconds", report.seconds)
      .set("passes", map(report.passes, [](const PassRecord& record) { return to_json(record); }))
      .set("verification", report.verification ? to_json(*report.verification) : Json())
      .set("notes", report.notes)
      .set("warnings", report.warnings);
}

}  // namespace graphmill
