#pragma once

#include "convert/convert.h"

namespace graphmill::batch {

/// One conversion. Its paths are relative to the manifest's folder, which is the current one.
struct Job {
  Request request;
  Path report;
  double timeout = 3600;  // seconds
  /// Stands for all that decides the result, other than the content of files.
  std::string key;
};

struct Outcome {
  enum class Kind : std::uint8_t { NotRun, Converted, Skipped, Failed, Differs, TimedOut, Crashed };

  bool is_failure() const { return kind >= Kind::Failed; }

  const Job* job;
  Kind kind = Kind::NotRun;
  double seconds = 0;
  std::string log;  // what the job printed
};

}  // namespace graphmill::batch
