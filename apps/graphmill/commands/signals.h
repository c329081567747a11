#pragma once

#include <csignal>
#include <thread>

#include "support/file.h"

namespace graphmill {

/// Holds back SIGINT, SIGTERM and SIGHUP, unless they are ignored, and one signal more, so that they can be waited for.
/// Threads that start later inherit that.
class HeldSignals {
 public:
  explicit HeldSignals(int extra);
  ~HeldSignals() { release(); }
  HeldSignals(const HeldSignals&) = delete;
  HeldSignals& operator=(const HeldSignals&) = delete;

  int wait() const;
  void release() const;
  /// Ends the process as the signal would have, so that a shell knows to stop too.
  [[noreturn]] void die_of(int signal) const;

 private:
  sigset_t held_{};
  sigset_t before_{};
};

/// While this lives, a signal that ends the process first removes what is staged for `output`.
class TidyOnSignal {
 public:
  explicit TidyOnSignal(const Path& output);
  ~TidyOnSignal();

 private:
  HeldSignals signals_{SIGUSR2};  // which ends the watch
  std::thread watcher_;
};

}  // namespace graphmill
