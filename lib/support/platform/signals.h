#pragma once

#include <functional>
#include <thread>
#include <vector>

// The stop signals are SIGINT, SIGTERM, SIGHUP and SIGALRM.
namespace graphmill::platform {

/// While this lives, a stop signal that is not ignored first stops the process's children, and then has `tidy` called
/// on another thread. The process then dies of that signal, so that a shell knows to stop too. There may be one at a
/// time.
class StopSignalWatch {
 public:
  explicit StopSignalWatch(std::function<void()> tidy = [] {});
  /// Does not return if a signal has come.
  ~StopSignalWatch();

 private:
  std::vector<int> watched_;
  std::thread watcher_;
};

std::vector<int> ignored_stop_signals();

/// Has SIGALRM sent to this process when the time is up.
void die_after(double seconds);

}  // namespace graphmill::platform
