#include "batch/batch.h"

#include <array>
#include <thread>

#include "apps/graphmill/commands/command.h"
#include "apps/graphmill/commands/signals.h"
#include "batch/reports.h"
#include "support/platform/system.h"
#include "support/platform/terminal.h"
#include "support/staged_output.h"

namespace graphmill {
namespace {

using batch::Job;
using batch::Outcome;

constexpr const char* job_command_name = "batch-job";

struct Options {
  struct ReportFile {
    std::string (*content)(const batch::Outcomes&);
    Path path;
  };

  Path manifest;
  std::string processes = std::to_string(std::max(std::thread::hardware_concurrency(), 1U));
  std::string shard = "1/1";
  bool fails_fast = false;
  bool is_dry_run = false;
  std::array<ReportFile, 3> reports{{{batch::json_report}, {batch::junit_report}, {batch::markdown_report}}};
};

Texts worker_for(const Console& console) {
  Texts words{platform::own_executable(), job_command_name};
  if (console.least_level() != Log::Level::Info)
    words.emplace_back(console.least_level() == Log::Level::Detail ? "-v" : "-q");
  return words;
}

std::vector<Path> report_paths(const Options& options) {
  std::vector<Path> paths = map(options.reports, std::mem_fn(&Options::ReportFile::path));
  std::erase(paths, Path());
  return paths;
}

void print_plan(const batch::Batch& batch) {
  for (const Job& job : batch.jobs()) {
    for (const Path& file : job.reads) {
      if (!exists(file))
        fail_usage("the job for {} needs {}, which is missing", quote(job.request.source.model.string()),
                   quote(file.string()));
    }
  }
  for (const Job& job : batch.jobs()) {
    fmt::print("{:<7} {} -> {}\n", batch.would_skip(job) ? "skip" : "convert",
               printable(job.request.source.model.string()), printable(job.request.output.string()));
  }
}

void announce(const Outcome& outcome, Console& console) {
  if (outcome.is_failure()) {  // a result, which -q does not hide
    console.hide_progress();
    fmt::print("{}\n", outcome_text(outcome, platform::takes_colour(stdout)));
    std::fflush(stdout);
  } else {
    console.log().write(outcome.kind == Outcome::Kind::Skipped ? Log::Level::Detail : Log::Level::Info,
                        outcome_text(outcome, platform::takes_colour(stderr)));
  }
}

batch::Outcomes run_with_progress(const batch::Batch& batch, Console& console) {
  const platform::StopSignalWatch passes_signals_to_jobs;
  std::size_t done = 0;
  console.show_progress(done, batch.jobs().size(), "jobs");
  batch::Outcomes outcomes = batch.run([&](const Outcome& outcome) {
    announce(outcome, console);
    console.show_progress(++done, batch.jobs().size(), "jobs");
  });
  console.hide_progress();
  return outcomes;
}

ExitStatus run(const Registry& registry, const Options& options, Console& console) {
  const int64_t processes = parse_integer(options.processes).value_or(0);
  if (processes < 1) fail_usage("-j {}: expected a number from 1 up", printable(options.processes));
  const auto manifest = batch::Manifest::read(options.manifest, registry, report_paths(options));
  const batch::Batch batch(
      manifest, registry,
      {worker_for(console), static_cast<std::size_t>(processes), options.shard, options.fails_fast});
  if (options.is_dry_run) {
    print_plan(batch);
    return ExitStatus::Done;
  }
  std::ranges::for_each(report_paths(options), check_writable);
  const batch::Outcomes outcomes = run_with_progress(batch, console);
  fmt::print("{}\n", tally_text(outcomes));
  for (const auto& [content, path] : options.reports) {
    if (!path.empty()) replace_file(path, content(outcomes));
  }
  return status_of(outcomes);
}

}  // namespace

Command batch_command(const Registry& registry) {
  const auto options = std::make_shared<Options>();
  return {
      "batch",
      "Convert the models of a manifest, and skip those that are up to date",
      {
          {"manifest", "MANIFEST", "A JSON file of jobs (docs/reference/batch.md)", &options->manifest, true},
          {"-j", "N", "How many jobs run at once; by default one for each core", &options->processes},
          {"--shard", "I/N", "Run only the Ith of N even parts, counted from 1", &options->shard},
          {"--fail-fast", "", "Start no more jobs once one has failed", &options->fails_fast},
          {"--dry-run", "", "Check the manifest, and list what would be done", &options->is_dry_run},
          {"--report", "FILE", "Write each job's outcome as JSON", &options->reports[0].path},
          {"--junit", "FILE", "The same as JUnit XML", &options->reports[1].path},
          {"--markdown", "FILE", "The same as a Markdown table", &options->reports[2].path},
      },
      {"batch models.json -j 8 --junit results.xml", "batch models.json --shard 2/4"},
      [&registry, options](Console& console) { return run(registry, *options, console); },
  };
}

Command batch_job_command(const Registry& registry) {
  const auto settings = std::make_shared<Texts>();
  return {
      .name = job_command_name,
      .summary = "Run one job for graphmill batch",
      .arguments = {{"--set", "KEY=VALUE", "A setting of the job", settings.get(), true}},
      .run =
          [&registry, settings](const Console& console) {
            const Job job = batch::job_from(registry, *settings);
            const TidyOnSignal tidy(job.request.output);
            run_job(job, registry, console.log());
            return ExitStatus::Done;
          },
      .is_hidden = true,
  };
}

}  // namespace graphmill
