#pragma once

#include "convert/arguments.h"

namespace graphmill::batch {

/// One conversion. Its paths are relative to the manifest's folder, in which its process runs.
struct Job {
  Request request;
  double timeout = 3600;  // seconds
  /// Stands for all that decides the result, other than the content of files.
  std::string fingerprint;
  /// The files that it is known to read before it starts, as the batch's own process finds them.
  std::vector<Path> reads;
  /// KEY=VALUE, from which the job's process makes the same job. `set` keeps them in step with the rest.
  Texts settings;

  void set(const Registry& registry, std::string_view key, const std::string& value);
};

/// What a manifest and a job's settings call an argument: `--skip-pass` is skip_pass, and `-o` is out.
std::string key_of(const Argument& argument);

Job job_from(const Registry& registry, const Texts& settings);

/// The work of the job's own process: it converts, and keeps the record. If time runs out, the process dies.
void run_job(const Job& job, const Registry& registry, const Log& log);

struct Outcome {
  enum class Kind : std::uint8_t { NotRun, Converted, Skipped, Failed, Differs, TimedOut, Crashed };

  bool is_failure() const { return kind >= Kind::Failed; }

  const Job* job;
  Kind kind = Kind::NotRun;
  double seconds = 0;
  std::string log;                     // what the job printed
  std::optional<std::uint64_t> bytes;  // of the output, if there is one
  std::string verdict;                 // the worst of its verification, if it had one
};
using Outcomes = std::vector<Outcome>;

}  // namespace graphmill::batch
