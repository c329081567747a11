#include <array>

#include "apps/graphmill/commands/batch/manifest.h"
#include "apps/graphmill/commands/batch/pool.h"
#include "apps/graphmill/commands/batch/record.h"
#include "apps/graphmill/commands/batch/reports.h"
#include "apps/graphmill/commands/command.h"
#include "convert/overwrite.h"
#include "convert/report_text.h"
#include "support/staged_output.h"

namespace graphmill {
namespace batch {
namespace {

using Kind = Outcome::Kind;

struct Options {
  struct ReportFile {
    std::string (*content)(const Outcomes&);
    Path path;
  };

  Path manifest;
  std::string processes = std::to_string(std::max(std::thread::hardware_concurrency(), 1U));
  std::string shard = "1/1";
  bool fails_fast = false;
  bool is_dry_run = false;
  std::array<ReportFile, 3> reports{{{json_report}, {junit_report}, {markdown_report}}};
};

/// In the job's own process.
ExitStatus run_job(const Job& job, const Registry& registry, const Records& records, const Log& log) {
  const Records::Time started = std::chrono::system_clock::now();
  const TidyOnSignal tidy(job.request.output);
  const Report report = convert(registry, job.request, log);
  log.detail("{}", trim(summary_text(report)));
  if (!job.report.empty()) {
    check_replaceable(job.report, report.sources, job.request.force);
    write_report(job.report, to_json(report));
  }
  records.keep(job, report, started);
  return ExitStatus::Done;
}

void run_jobs(Outcomes& outcomes, std::size_t processes, bool fails_fast, const Registry& registry, Console& console) {
  const Records records;
  Pool pool;
  std::size_t done = 0;
  bool has_failed = false;
  const auto announce = [&](const Outcome& outcome) {
    has_failed = has_failed || outcome.is_failure();
    if (outcome.is_failure()) {  // a result, which -q does not hide
      console.hide_progress();
      fmt::print("{}\n", outcome_text(outcome, takes_colour(stdout)));
      std::fflush(stdout);
    } else {
      console.log().write(outcome.kind == Kind::Skipped ? Log::Level::Detail : Log::Level::Info,
                          outcome_text(outcome, takes_colour(stderr)));
    }
    console.show_progress(++done, outcomes.size(), "jobs");
  };

  console.show_progress(0, outcomes.size(), "jobs");
  for (Outcome& outcome : outcomes) {
    if (records.is_up_to_date(*outcome.job)) {
      outcome.kind = Kind::Skipped;
      announce(outcome);
      continue;
    }
    if (pool.size() == processes) announce(pool.finish_one());
    if (fails_fast && has_failed) break;
    pool.start(outcome, [&] { return run_job(*outcome.job, registry, records, console.log()); });
  }
  while (pool.size() > 0) announce(pool.finish_one());
  console.hide_progress();
}

void print_plan(const std::vector<Job>& jobs) {
  const Records records;
  for (const Job& job : jobs) {
    fmt::print("{:<7} {} -> {}\n", records.is_up_to_date(job) ? "skip" : "convert",
               printable(job.request.source.model.string()), printable(job.request.output.string()));
  }
}

ExitStatus status_of(const Outcomes& outcomes) {
  const auto failures = std::ranges::count_if(outcomes, &Outcome::is_failure);
  if (failures == 0) return ExitStatus::Done;
  const bool only_differences = std::ranges::count(outcomes, Kind::Differs, &Outcome::kind) == failures;
  return only_differences ? ExitStatus::ResultsDiffer : ExitStatus::BadModel;
}

ExitStatus run(const Registry& registry, Options options, Console& console) {
  const int64_t processes = parse_integer(options.processes).value_or(0);
  if (processes < 1) fail_usage("-j {}: expected a number from 1 up", printable(options.processes));
  const JsonNode manifest = JsonNode::read(options.manifest, ExitStatus::BadUsage);
  options.manifest = absolute(options.manifest);
  for (auto& report : options.reports) report.path = report.path.empty() ? Path() : absolute(report.path);
  // Any option may hold a path, and this makes all of them relative to the manifest.
  current_path(options.manifest.parent_path());
  const std::vector<Job> all_jobs = read_jobs(manifest, registry);
  const auto inputs =
      joined({options.manifest}, map(all_jobs, [](const Job& job) { return job.request.source.model; }));
  for (const auto& report : options.reports) {
    if (!report.path.empty()) check_replaceable(report.path, inputs, false);
  }

  const std::vector<Job> jobs = shard_of(all_jobs, options.shard);
  if (options.is_dry_run) {
    print_plan(jobs);
    return ExitStatus::Done;
  }
  Outcomes outcomes = map(jobs, [](const Job& job) { return Outcome{&job}; });
  run_jobs(outcomes, processes, options.fails_fast, registry, console);
  std::ranges::sort(outcomes, {}, [](const Outcome& outcome) -> const Path& { return outcome.job->request.output; });
  fmt::print("{}\n", tally_text(outcomes));
  for (const auto& [content, path] : options.reports) {
    if (path.empty()) continue;
    StagedOutput file(path);
    write_file(file.path(), content(outcomes));
    file.commit();
  }
  return status_of(outcomes);
}

}  // namespace
}  // namespace batch

Command batch_command(const Registry& registry) {
  const auto options = std::make_shared<batch::Options>();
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
      [&registry, options](Console& console) { return batch::run(registry, *options, console); },
  };
}

}  // namespace graphmill
