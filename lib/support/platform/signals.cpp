#include "support/platform/signals.h"

#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <iterator>
#include <system_error>

#include "support/platform/processes.h"

namespace graphmill::platform {
namespace {

constexpr std::array stop_signals{SIGINT, SIGTERM, SIGHUP, SIGALRM};
constexpr int end_of_watch = 0;

// A handler may do little else than write to a pipe. This one is never closed, since a handler may still be running.
std::array<int, 2> notices{-1, -1};

void notify(int signal) {
  const int saved = errno;
  [[maybe_unused]] const ssize_t written = ::write(notices[1], &signal, sizeof(signal));
  errno = saved;
}

int await_notice() {
  int signal = end_of_watch;
  while (::read(notices[0], &signal, sizeof(signal)) < 0 && errno == EINTR) {
  }
  return signal;
}

/// Whoever started the process cannot lift its time limit.
bool is_ignored(int signal) {
  struct sigaction action{};
  return signal != SIGALRM && ::sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_IGN;
}

[[noreturn]] void die_of(int signal) {
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  std::_Exit(128 + signal);
}

}  // namespace

StopSignalWatch::StopSignalWatch(std::function<void()> tidy) {
  if (notices[0] < 0 && ::pipe(notices.data()) != 0)
    throw std::system_error(errno, std::generic_category(), "cannot watch for signals");
  std::ranges::remove_copy_if(stop_signals, std::back_inserter(watched_), is_ignored);
  watcher_ = std::thread([tidy = std::move(tidy)] {
    const int signal = await_notice();
    if (signal == end_of_watch) return;
    stop_children(signal);
    tidy();
    die_of(signal);
  });
  for (const int signal : watched_) std::signal(signal, notify);
}

StopSignalWatch::~StopSignalWatch() {
  for (const int signal : watched_) std::signal(signal, SIG_DFL);
  notify(end_of_watch);
  watcher_.join();
}

std::vector<int> ignored_stop_signals() {
  std::vector<int> ignored;
  std::ranges::copy_if(stop_signals, std::back_inserter(ignored), is_ignored);
  return ignored;
}

void die_after(double seconds) {
  const auto microseconds = static_cast<std::int64_t>(std::clamp(seconds * 1e6, 1.0, 1e14));
  itimerval timer{};
  timer.it_value.tv_sec = microseconds / 1'000'000;
  timer.it_value.tv_usec = static_cast<suseconds_t>(microseconds % 1'000'000);
  ::setitimer(ITIMER_REAL, &timer, nullptr);
}

}  // namespace graphmill::platform
