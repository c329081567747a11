#include "convert/convert.h"

#include "apps/graphmill/commands/command.h"
#include "apps/graphmill/commands/signals.h"
#include "convert/report_text.h"

namespace graphmill {
namespace {

struct Options {
  Request request;
  bool prints_pipeline = false;
  bool profiles = false;
};

Report run_or_show_difference(Conversion& conversion, Console& console) {
  try {
    return conversion.run();
  } catch (const Error&) {
    console.hide_progress();
    const Report& report = conversion.report();
    if (report.verification) fmt::print("{}", summary_text(*report.verification));
    throw;
  }
}

ExitStatus run(const Registry& registry, const Options& options, Console& console) {
  Conversion conversion(registry, options.request, console.log());
  if (options.prints_pipeline) {
    fmt::print("{}", conversion.pipeline_file());
    return ExitStatus::Done;
  }
  conversion.on_progress = std::bind_front(&Console::show_progress, &console);
  const TidyOnSignal tidy(conversion.output());
  const Report report = run_or_show_difference(conversion, console);
  if (options.profiles) fmt::print("{}", profile_text(report));
  fmt::print("{}", summary_text(report));
  return ExitStatus::Done;
}

}  // namespace

Command convert_command(const Registry& registry) {
  const auto options = std::make_shared<Options>();
  Command::Arguments arguments = request_arguments(registry, options->request);
  arguments[0].is_required = false;  // --print-pipeline needs no model
  return {
      "convert",
      "Convert a model",
      joined(arguments, {{"--print-pipeline", "", "Print the three stages as a pipeline file, and stop",
                          &options->prints_pipeline},
                         {"--profile", "", "Print each pass's time and change in ops", &options->profiles}}),
      {"convert model.onnx -o Model.mlpackage",
       "convert bert.onnx --dim batch=1 --dim sequence=1..512 --target iOS18 --verify",
       "convert model.onnx --to pytorch -o package --skip-pass fuse_matmul_weight_bias"},
      [&registry, options](Console& console) { return run(registry, *options, console); },
  };
}

}  // namespace graphmill
