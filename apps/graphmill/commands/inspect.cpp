#include <map>

#include "apps/graphmill/commands/command.h"
#include "convert/report_text.h"
#include "formats/json/port_metadata.h"

namespace graphmill {
namespace {

struct Options {
  Source source;
  bool as_json = false;
};

struct OpCounts {
  explicit OpCounts(ModelView model) {
    for (const Program& function : model)
      function.body().walk([&](const Op& op) { ++(op.def().is_opaque() ? opaque : defined)[op.name()]; });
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

std::string as_json(ModelView model, std::string_view format) {
  const OpCounts counts(model);
  return Json::object()
      .set("format", format)
      .set("inputs", to_json(input_ports(model.front())))
      .set("outputs", to_json(output_ports(model.front())))
      .set("functions", to_json(map(model, ports_of)))
      .set("op_count", model.op_count())
      .set("ops", to_object(counts.defined))
      .set("undefined_ops", to_object(counts.opaque))
      .set("weight_bytes", weight_bytes(model))
      .set("metadata", to_object(metadata_with_ports(model.front())))
      .dump();
}

std::string commonest_first(const std::map<std::string, int64_t>& counts) {
  std::vector<std::pair<std::string, int64_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted, std::greater(), [](const auto& entry) { return entry.second; });
  std::string text;
  for (const auto& [name, count] : sorted) text += fmt::format("  {:>6}  {}\n", count, printable(name));
  return text;
}

/// A value may be a whole vocabulary.
std::string abridged(const std::string& value) {
  constexpr std::size_t most_shown = 100;
  const std::string text = printable(value);
  return text.size() <= most_shown ? text : fmt::format("{:.{}}... (all of it with --json)", text, most_shown);
}

std::string as_text(ModelView model, std::string_view format) {
  const OpCounts counts(model);
  std::string text = fmt::format("{} model, {}, {} of weights\n", format, counted(model.op_count(), "op"),
                                 human_bytes(weight_bytes(model)));
  text += ports_text(map(model, ports_of));
  if (!model.metadata().empty()) text += "metadata\n";
  for (const auto& [key, value] : model.metadata()) text += fmt::format("  {}: {}\n", printable(key), abridged(value));
  text += "ops\n" + commonest_first(counts.defined);
  return counts.opaque.empty() ? text : text + "ops without a definition\n" + commonest_first(counts.opaque);
}

}  // namespace

Command inspect_command(const Registry& registry) {
  const auto options = std::make_shared<Options>();
  return {
      "inspect",
      "Show a model's inputs, outputs, ops and size",
      joined(source_arguments(registry, options->source), {{"--json", "", "Print JSON", &options->as_json}}),
      {"inspect model.onnx", "inspect Model.mlpackage --json"},
      [&registry, options](const Console& console) {
        const Model model = load_model(registry, options->source, console.log());
        fmt::print("{}",
                   (options->as_json ? as_json : as_text)(model, frontend_for(registry, options->source, {}).name));
        return ExitStatus::Done;
      },
  };
}

}  // namespace graphmill
