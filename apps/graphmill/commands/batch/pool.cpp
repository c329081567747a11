#include "apps/graphmill/commands/batch/pool.h"

#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <system_error>

#include "apps/graphmill/commands/command_line.h"
#include "support/staged_output.h"

namespace graphmill::batch {
namespace {

using Kind = Outcome::Kind;

/// The job keeps its own time, so the limit holds even if the batch is killed.
void die_after(double seconds) {
  const auto microseconds = static_cast<int64_t>(std::clamp(seconds * 1e6, 1.0, 1e14));
  itimerval timer{};
  timer.it_value.tv_sec = microseconds / 1'000'000;
  timer.it_value.tv_usec = static_cast<suseconds_t>(microseconds % 1'000'000);
  std::signal(SIGALRM, SIG_DFL);
  ::setitimer(ITIMER_REAL, &timer, nullptr);
}

std::string content_of(std::FILE* file) {
  constexpr std::size_t most_kept = 1 << 16;  // of the end, where the error is
  if (std::fseek(file, -static_cast<long>(most_kept), SEEK_END) != 0) std::fseek(file, 0, SEEK_SET);
  std::string text(most_kept, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), file));
  return text;
}

void judge(Outcome& outcome, int status) {
  if (WIFEXITED(status)) {
    const auto exit = static_cast<ExitStatus>(WEXITSTATUS(status));
    outcome.kind = exit == ExitStatus::ResultsDiffer ? Kind::Differs : Kind::Failed;
    if (exit == ExitStatus::Done) outcome.kind = Kind::Converted;
    return;
  }
  StagedOutput::sweep(outcome.job->request.output);
  outcome.kind = WTERMSIG(status) == SIGALRM ? Kind::TimedOut : Kind::Crashed;
  outcome.log += outcome.kind == Kind::TimedOut
                     ? fmt::format("error: not done in {} s; raise \"timeout\"\n", outcome.job->timeout)
                     : fmt::format("error: ended by signal {} ({})\n", WTERMSIG(status), ::strsignal(WTERMSIG(status)));
}

}  // namespace

// A signal that is ignored, as this one is by default, need not be kept for sigwait.
Pool::Pool() {
  std::signal(SIGCHLD, [](int) {});
}

void Pool::start(Outcome& outcome, const std::function<ExitStatus()>& work) {
  Process process{&outcome, {std::tmpfile(), std::fclose}};
  std::fflush(nullptr);
  const pid_t id = process.log ? ::fork() : -1;
  if (id < 0) throw std::system_error(errno, std::generic_category(), "cannot start a job");
  if (id > 0) {
    running_.emplace(id, std::move(process));
    return;
  }
  ::dup2(::fileno(process.log.get()), STDOUT_FILENO);
  ::dup2(STDOUT_FILENO, STDERR_FILENO);
  std::signal(SIGCHLD, SIG_DFL);
  signals_.release();
  die_after(outcome.job->timeout);
  const ExitStatus status = reporting_errors(work);
  std::fflush(nullptr);
  std::_Exit(static_cast<int>(status));
}

const Outcome& Pool::finish_one() {
  int status = 0;
  pid_t id = 0;
  while (!running_.contains(id = ::waitpid(-1, &status, WNOHANG))) {
    if (id > 0) continue;  // a child of the shell that became this process
    if (const int signal = signals_.wait(); signal != SIGCHLD) stop_all(signal);
  }
  const Process process = std::move(running_.extract(id).mapped());
  process.outcome->seconds = process.stopwatch.seconds();
  process.outcome->log = content_of(process.log.get());
  judge(*process.outcome, status);
  return *process.outcome;
}

void Pool::stop_all(int signal) {
  for (const auto& [id, process] : running_) ::kill(id, signal);
  for (const auto& [id, process] : running_) ::waitpid(id, nullptr, 0);
  signals_.die_of(signal);
}

}  // namespace graphmill::batch
