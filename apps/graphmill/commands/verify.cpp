#include "convert/check.h"

#include "apps/graphmill/commands/command.h"
#include "convert/ledger.h"
#include "support/staged_output.h"

namespace graphmill {
namespace {

struct Options {
  Source source;
  Path converted;
  Attributes flags;
  Path report;
};

ExitStatus run(const Registry& registry, const Options& options, Console& console) {
  Ledger ledger;
  if (!options.report.empty()) {
    ledger.will_write(options.report, "--report");
    check_writable(options.report);
  }
  const Verification result =
      verify(registry, options.source, options.converted, options.flags, console.log(),
             std::bind_front(&Ledger::will_read, &ledger), {std::bind_front(&Console::show_progress, &console)});
  console.hide_progress();
  ledger.check_inputs_unchanged();
  fmt::print("{}", summary_text(result));
  if (!options.report.empty()) replace_file(options.report, to_json(result).dump());
  result.require_passed();
  return ExitStatus::Done;
}

}  // namespace

Command verify_command(const Registry& registry) {
  const auto options = std::make_shared<Options>();
  Command::Arguments arguments =
      joined(source_arguments(registry, options->source),
             {{"converted", "PATH", "The model that should give the same results", &options->converted, true},
              {"--report", "FILE", "Write the findings as JSON", &options->report}});
  for (const Setting& flag : verification_flags()) arguments.push_back(flag_argument(flag, options->flags));
  return {
      "verify",
      "Run a converted model beside its source, and compare",
      arguments,
      {"verify model.onnx Model.mlpackage", "verify model.onnx Model.mlpackage --data photos --gate logits:top1=0.95"},
      [&registry, options](Console& console) { return run(registry, *options, console); },
  };
}

}  // namespace graphmill
