#include "batch/clashes.h"

#include <map>

#include "support/staged_output.h"

namespace graphmill::batch {
namespace {

/// The paths that jobs write. Letter case is ignored, as on a Mac, so that a manifest means the same everywhere.
class Claims {
 public:
  explicit Claims(Path folder) : folder_(std::move(folder)) {}

  void claim(const Path& path, const Job& job, const JsonNode& entry) {
    if (path.empty()) return;
    const auto [first, is_new] = owners_.emplace(comparable(path), Owner{path, job.request.source.model, entry});
    if (!is_new) refuse(path, first->second, entry);
  }

  /// Nothing may be written at or around a model, or around another output.
  void check_untouched(const Path& path, bool is_claimed, const JsonNode& entry) const {
    Path step = comparable(path);
    for (step = is_claimed ? step.parent_path() : step; step.has_relative_path(); step = step.parent_path()) {
      if (const auto found = owners_.find(step); found != owners_.end()) refuse(path, found->second, entry);
    }
  }

 private:
  struct Owner {
    Path path;
    Path model;
    JsonNode entry;
  };

  Path comparable(const Path& path) const { return lower_case(normal_output_path(folder_ / path).string()); }

  [[noreturn]] static void refuse(const Path& path, const Owner& owner, const JsonNode& entry) {
    entry.fail(
        "{} clashes with {}, the output for {} of {}; set \"out\" apart with {{folder}}, {{to}} or another folder",
        quote(path.string()), quote(owner.path.string()), quote(owner.model.string()), owner.entry.place());
  }

  Path folder_;
  std::map<Path, Owner> owners_;
};

}  // namespace

void check_clashes(const std::vector<Job>& jobs, const std::vector<JsonNode>& entries, const Path& folder) {
  Claims claims(folder);
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    claims.claim(jobs[i].request.output, jobs[i], entries[i]);
    claims.claim(jobs[i].report, jobs[i], entries[i]);
  }
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    claims.check_untouched(jobs[i].request.source.model, false, entries[i]);
    claims.check_untouched(jobs[i].request.output, true, entries[i]);
    if (!jobs[i].report.empty()) claims.check_untouched(jobs[i].report, true, entries[i]);
  }
}

}  // namespace graphmill::batch
