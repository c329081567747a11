#include "convert/convert.h"

#include "apps/graphmill/commands/command.h"
#include "apps/graphmill/commands/signals.h"
#include "convert/overwrite.h"
#include "convert/report_text.h"

namespace graphmill {
namespace {

struct Options {
  Request request;
  Path report;
  bool prints_pipeline = false;
  bool profiles = false;
};

Report run_or_show_difference(Conversion& conversion, const Options& options) {
  try {
    return conversion.run();
  } catch (const Error&) {
    const Report& report = conversion.report();
    if (report.verification) fmt::print("{}", summary_text(*report.verification));
    if (report.verification && !options.report.empty()) write_report(options.report, to_json(report));
    throw;
  }
}

ExitStatus run(const Registry& registry, const Options& options, Console& console) {
  Conversion conversion(registry, options.request, console.log());
  if (options.prints_pipeline) {
    fmt::print("{}", conversion.pipeline_file());
    return ExitStatus::Done;
  }
  if (!options.report.empty()) {
    check_replaceable(options.report, conversion.report().sources, options.request.force);
    if (lies_within(options.report, conversion.output())) {
      fail_usage("--report must lie outside the output");
    }
  }
  conversion.on_progress = std::bind_front(&Console::show_progress, &console);
  const TidyOnSignal tidy(conversion.output());
  const Report report = run_or_show_difference(conversion, options);
  if (options.profiles) fmt::print("{}", profile_text(report));
  fmt::print("{}", summary_text(report));
  if (!options.report.empty()) write_report(options.report, to_json(report));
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
                         {"--profile", "", "Print each pass's time and change in ops", &options->profiles},
                         {"--report", "FILE", "Write what was done as JSON", &options->report}}),
      {"convert model.onnx -o Model.mlpackage",
       "convert bert.onnx --dim batch=1 --dim sequence=1..512 --target iOS18 --verify",
       "convert model.onnx --to pytorch -o package --skip-pass fuse_matmul_weight_bias"},
      [&registry, options](Console& console) { return run(registry, *options, console); },
  };
}

}  // namespace graphmill
