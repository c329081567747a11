#include <map>

#include "apps/graphmill/commands/command.h"
#include "convert/report_text.h"

namespace graphmill {
namespace {

struct Options {
  Source source;
  bool as_json = false;
};

struct OpCounts {
  explicit OpCounts(const Program& program) {
    program.body().walk([&](const Op& op) { ++(op.def().is_opaque() ? opaque : defined)[op.name()]; });
  }

  std::map<std::string, int64_t> defined;
  std::map<std::string, int64_t> opaque;
};

template <class Map>
Json to_object(const Map& entries) {
  Json object = Json::object();
  for (const auto& [key, value] : entries) object.set(key, value);
  return object;
}

std::string as_json(const Program& program, std::string_view format) {
  const OpCounts counts(program);
  return Json::object()
      .set("format", format)
      .set("inputs", to_json(input_ports(program)))
      .set("outputs", to_json(output_ports(program)))
      .set("op_count", program.body().op_count())
      .set("ops", to_object(counts.defined))
      .set("undefined_ops", to_object(counts.opaque))
      .set("weight_bytes", weight_bytes(program))
      .set("metadata", to_object(program.metadata))
      .dump();
}

std::string commonest_first(const std::map<std::string, int64_t>& counts) {
  std::vector<std::pair<std::string, int64_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
  std::string text;
  for (const auto& [name, count] : sorted) text += fmt::format("  {:>6}  {}\n", count, printable(name));
  return text;
}

std::string as_text(const Program& program, std::string_view format) {
  const OpCounts counts(program);
  std::string text = fmt::format("{} model, {}, {} of weights\n", format, counted(program.body().op_count(), "op"),
                                 human_bytes(weight_bytes(program)));
  text += ports_text(input_ports(program), output_ports(program));
  for (const auto& [key, value] : program.metadata) text += fmt::format("  {}: {}\n", printable(key), printable(value));
  text += "ops\n" + commonest_first(counts.defined);
  return counts.opaque.empty() ? text : text + "ops without a definition\n" + commonest_first(counts.opaque);
}

}  // namespace

Command inspect_command(const Registry& registry) {
  const auto options = std::make_shared<Options>();
  return {
      "inspect",
      "Show a model's inputs, outputs, ops and size",
      joined(source_arguments(options->source), {{"--json", "", "Print JSON", &options->as_json}}),
      {"inspect model.onnx", "inspect Model.mlpackage --json"},
      [&registry, options](const Console& console) {
        const Program program = load(registry, options->source, console.log());
        fmt::print("{}",
                   (options->as_json ? as_json : as_text)(program, frontend_for(registry, options->source, {}).name));
        return ExitStatus::Done;
      },
  };
}

}  // namespace graphmill
