#include "batch/job.h"

#include "batch/record.h"
#include "convert/convert.h"
#include "convert/report_text.h"
#include "support/platform/signals.h"

namespace graphmill::batch {

std::string key_of(const Argument& argument) {
  if (argument.names == "-o") return "out";
  std::string key = argument.names.substr(argument.names.find_first_not_of('-'));
  std::ranges::replace(key, '-', '_');
  return key;
}

void Job::set(const Registry& registry, std::string_view key, const std::string& value) {
  const auto set_timeout = [&](const std::string& word) { timeout = parse_real(word).value_or(timeout); };
  const Arguments arguments =
      joined(request_arguments(registry, request), {{.names = "timeout", .target = set_timeout},
                                                    {.names = "fingerprint", .target = &fingerprint},
                                                    {.names = "default_dim", .target = &request.source.default_dims}});
  const auto argument = std::ranges::find(arguments, key, key_of);
  if (argument == arguments.end()) fail_usage("{}", unknown_name("key", key, map(arguments, key_of)));
  argument->receive(value);
  settings.push_back(fmt::format("{}={}", key, value));
}

Job job_from(const Registry& registry, const Texts& settings) {
  Job job;
  for (const std::string& setting : settings) {
    const std::size_t equals = setting.find('=');
    job.set(registry, setting.substr(0, equals), setting.substr(equals + 1));
  }
  return job;
}

void run_job(const Job& job, const Registry& registry, const Log& log) {
  platform::die_after(job.timeout);  // the job keeps its own time, so the limit holds even if the batch is killed
  const auto started = std::chrono::system_clock::now();
  const Report report = convert(registry, job.request, log);
  log.detail("{}", trim(summary_text(report)));
  keep_record(job, report, started);
}

}  // namespace graphmill::batch
