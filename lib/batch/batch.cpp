#include "batch/batch.h"

#include "batch/pool.h"
#include "batch/record.h"
#include "batch/shards.h"
#include "support/fingerprint.h"

namespace graphmill::batch {

Batch::Batch(const Manifest& manifest, const Registry& registry, Options options)
    : options_(std::move(options)), folder_(manifest.folder), jobs_(shard_of(manifest.jobs, options_.shard, folder_)) {
  const std::string program = hash_of_file(options_.worker.at(0));  // which tells two builds of one version apart
  for (Job& job : jobs_) job.set(registry, "fingerprint", hash_of_text(program + job.fingerprint));
}

bool Batch::would_skip(const Job& job) const { return is_up_to_date(job, folder_); }

Outcomes Batch::run(const std::function<void(const Outcome&)>& announce) const {
  Outcomes outcomes = map(jobs_, [](const Job& job) { return Outcome{&job}; });
  Pool pool(options_.worker, folder_);
  bool has_failed = false;
  const auto finish_one = [&] {
    const Outcome& outcome = pool.finish_one();
    has_failed = has_failed || outcome.is_failure();
    announce(outcome);
  };
  for (Outcome& outcome : outcomes) {
    if (would_skip(*outcome.job)) {
      outcome.kind = Outcome::Kind::Skipped;
      announce(outcome);
      continue;
    }
    if (pool.size() == options_.processes) finish_one();
    if (options_.fails_fast && has_failed) break;
    pool.start(outcome);
  }
  while (pool.size() > 0) finish_one();
  for (Outcome& outcome : outcomes) {
    if (outcome.kind != Outcome::Kind::NotRun) add_recorded_facts(outcome, folder_);
  }
  std::ranges::sort(outcomes, {}, [](const Outcome& outcome) -> const Path& { return outcome.job->request.output; });
  return outcomes;
}

ExitStatus status_of(const Outcomes& outcomes) {
  const auto failures = std::ranges::count_if(outcomes, &Outcome::is_failure);
  if (failures == 0) return ExitStatus::Done;
  const bool only_differences = std::ranges::count(outcomes, Outcome::Kind::Differs, &Outcome::kind) == failures;
  return only_differences ? ExitStatus::ResultsDiffer : ExitStatus::BadModel;
}

}  // namespace graphmill::batch
