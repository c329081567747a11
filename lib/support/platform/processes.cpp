#include "support/platform/processes.h"

#include <sys/wait.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <mutex>
#include <reproc++/reproc.hpp>
#include <set>

#include "support/error.h"
#include "support/lists.h"
#include "support/platform/signals.h"
#include "support/text.h"

namespace graphmill::platform {
namespace {

using Words = std::vector<std::string>;

// A signal is for the whole process, so the list of children is too. They are started and reaped under the lock, so
// that an id in the list is never another process's.
std::mutex children_mutex;
std::set<int> children;

/// reproc gives a child the default action for every signal, which would undo `nohup`. A shell can ignore them again.
Words inheriting_ignored_signals(const Words& words) {
  const std::vector<int> ignored = ignored_stop_signals();
  if (ignored.empty()) return words;
  return joined({"/bin/sh", "-c", fmt::format(R"(trap '' {}; exec "$@")", fmt::join(ignored, " ")), "sh"}, words);
}

std::string tail_of(std::FILE* file) {
  constexpr std::size_t most_kept = 1 << 16;  // the error is at the end
  if (std::fseek(file, -static_cast<long>(most_kept), SEEK_END) != 0) std::fseek(file, 0, SEEK_SET);
  std::string text(most_kept, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), file));
  return text;
}

std::error_code start(reproc::process& child, const Words& words, const Path& working_directory, std::FILE* output) {
  reproc::options options;
  if (!working_directory.empty()) options.working_directory = working_directory.c_str();
  options.redirect.in.type = reproc::redirect::discard;
  options.redirect.file = output;
  const std::scoped_lock lock(children_mutex);
  const std::error_code error = child.start(inheriting_ignored_signals(words), options);
  if (!error) children.insert(child.pid().first);
  return error;
}

std::pair<int, std::error_code> wait_for(reproc::process& child) {
  while (child.poll(reproc::event::exit).second == std::errc::interrupted) {
  }
  const std::scoped_lock lock(children_mutex);
  children.erase(child.pid().first);
  return child.wait(reproc::infinite);
}

}  // namespace

bool ProcessResult::is_timed_out() const { return status == 128 + SIGALRM; }

std::string ProcessResult::signal_text() const {
  return fmt::format("{} ({})", status - 128, ::strsignal(status - 128));
}

ProcessResult run_process(const Words& words, const Path& working_directory) {
  const auto check = [&](std::error_code error) { require(!error, "cannot run {}: {}", words[0], error.message()); };
  for (const std::string& word : words) require(!contains(word, '\0'), "{} has a zero byte; remove it", quote(word));

  // Unlike a pipe, a file never holds the child up, nor ends it if this process is killed.
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> output(std::tmpfile(), std::fclose);
  if (!output) check({errno, std::generic_category()});
  reproc::process child;
  const std::error_code not_started = start(child, words, working_directory, output.get());
  if (not_started == std::errc::no_such_file_or_directory) return {127, fmt::format("{}: not found\n", words[0])};
  check(not_started);
  const auto [status, not_reaped] = wait_for(child);
  check(not_reaped);
  return {status, tail_of(output.get())};
}

void stop_children(int signal) {
  children_mutex.lock();  // for good
  for (const int child : children) ::kill(child, signal);
  for (const int child : children) ::waitpid(child, nullptr, 0);
}

}  // namespace graphmill::platform
