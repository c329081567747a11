#include "apps/graphmill/commands/signals.h"

#include <pthread.h>

#include <cstdlib>

#include "support/staged_output.h"

namespace graphmill {

HeldSignals::HeldSignals(int extra) {
  sigemptyset(&held_);
  sigaddset(&held_, extra);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    if (::sigaction(signal, nullptr, &action) == 0 && action.sa_handler != SIG_IGN) sigaddset(&held_, signal);
  }
  ::pthread_sigmask(SIG_BLOCK, &held_, &before_);
}

int HeldSignals::wait() const {
  int signal = 0;
  ::sigwait(&held_, &signal);
  return signal;
}

void HeldSignals::release() const { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

void HeldSignals::die_of(int signal) const {
  release();
  std::raise(signal);
  std::_Exit(128 + signal);
}

TidyOnSignal::TidyOnSignal(const Path& output)
    : watcher_([this, output = normal_output_path(output)] {
        const int signal = signals_.wait();
        if (signal == SIGUSR2) return;
        StagedOutput::abandon(output);
        signals_.die_of(signal);
      }) {}

TidyOnSignal::~TidyOnSignal() {
  ::pthread_kill(watcher_.native_handle(), SIGUSR2);
  watcher_.join();
}

}  // namespace graphmill
