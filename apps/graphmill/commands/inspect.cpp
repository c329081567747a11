#include "inspect/inspection.h"

#include "apps/graphmill/commands/command.h"
#include "inspect/swift.h"

namespace graphmill {
namespace {

struct Options {
  Source source;
  bool as_json = false;
  bool as_swift = false;
};

std::string text_for(const Registry& registry, const Options& options, const Log& log) {
  const Path& path = options.source.model;
  const Frontend& frontend = frontend_for(registry, options.source, {});
  if (options.as_swift && options.as_json) fail_usage("give either --swift or --json");
  if (options.as_swift && !frontend.specification_version)
    fail_usage("--swift needs a Core ML model; convert {} first", path.string());
  const Model model = load_model(registry, options.source, log);
  if (options.as_swift) return swift_for(model, (path.has_filename() ? path : path.parent_path()).stem().string());
  Inspection inspection{model, frontend.name};
  if (frontend.specification_version) inspection.specification_version = frontend.specification_version(path);
  return options.as_json ? inspection.json() : inspection.text();
}

}  // namespace

Command inspect_command(const Registry& registry) {
  const auto options = std::make_shared<Options>();
  return {
      "inspect",
      "Show a model's inputs, outputs, ops and size",
      joined(source_arguments(registry, options->source),
             {{"--json", "", "Print JSON", &options->as_json},
              {"--swift", "", "Print Swift that loads and calls a Core ML model", &options->as_swift}}),
      {"inspect model.onnx", "inspect Model.mlpackage --json", "inspect Model.mlpackage --swift"},
      [&registry, options](const Console& console) {
        fmt::print("{}", text_for(registry, *options, console.log()));
        return ExitStatus::Done;
      },
  };
}

}  // namespace graphmill
