#pragma once

#include <string>
#include <vector>

#include "support/file.h"

namespace graphmill::platform {

struct ProcessResult {
  /// As a shell gives it: 128 and the signal's number, if one ended the process.
  int status = 0;
  /// The end of what it printed, on both streams.
  std::string output;

  bool is_program_missing() const { return status == 127; }
  bool is_killed() const { return status > 128; }
  /// See `die_after`.
  bool is_timed_out() const;
  /// "9 (Killed)"
  std::string signal_text() const;
};

/// Runs a program to its end, from any thread. The first word is looked for on the PATH.
ProcessResult run_process(const std::vector<std::string>& words, const Path& working_directory = {});

/// For a process that is about to die: passes the signal to the children of `run_process`, and waits for them. After
/// that, no call of `run_process` starts a child or returns.
void stop_children(int signal);

}  // namespace graphmill::platform
