#include "batch/pool.h"

#include "support/platform/processes.h"
#include "support/staged_output.h"
#include "support/stopwatch.h"

namespace graphmill::batch {
namespace {

using Kind = Outcome::Kind;

Kind kind_of(const platform::ProcessResult& result) {
  if (result.is_killed()) return result.is_timed_out() ? Kind::TimedOut : Kind::Crashed;
  if (result.status == static_cast<int>(ExitStatus::ResultsDiffer)) return Kind::Differs;
  return result.status == static_cast<int>(ExitStatus::Done) ? Kind::Converted : Kind::Failed;
}

void run_in_process(Outcome& outcome, Texts words, const Path& folder) {
  const Job& job = *outcome.job;
  for (const std::string& setting : job.settings) words.push_back("--set=" + setting);
  const platform::ProcessResult result = platform::run_process(words, folder);
  outcome.kind = kind_of(result);
  outcome.log = result.output;
  if (!result.is_killed()) return;
  outcome.log += result.is_timed_out() ? fmt::format("error: not done in {} s; raise \"timeout\"\n", job.timeout)
                                       : fmt::format("error: ended by signal {}\n", result.signal_text());
  StagedOutput::sweep(folder / job.request.output);
}

}  // namespace

void Pool::start(Outcome& outcome) {
  running_[&outcome] = std::async(std::launch::async, [this, &outcome] {
    const Stopwatch stopwatch;
    try {
      run_in_process(outcome, worker_, folder_);
    } catch (const std::exception& error) {
      outcome.kind = Kind::Failed;
      outcome.log += fmt::format("error: {}\n", error.what());
    }
    outcome.seconds = stopwatch.seconds();
    const std::scoped_lock lock(mutex_);
    ended_.push_back(&outcome);
    has_ended_.notify_one();
  });
}

const Outcome& Pool::finish_one() {
  std::unique_lock lock(mutex_);
  has_ended_.wait(lock, [&] { return !ended_.empty(); });
  Outcome* outcome = ended_.front();
  ended_.pop_front();
  running_.erase(outcome);
  return *outcome;
}

}  // namespace graphmill::batch
