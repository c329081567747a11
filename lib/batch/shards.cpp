#include "batch/shards.h"

#include "batch/clashes.h"

namespace graphmill::batch {
namespace {

/// With its weights, where they have one of the usual names.
std::uint64_t size_of(const Path& model) {
  std::uint64_t size = 1;
  for (const Path& path : joined({model}, usual_side_files(model))) size += exists(path) ? size_on_disk(path) : 0;
  return size;
}

}  // namespace

std::vector<Job> shard_of(const std::vector<Job>& jobs, std::string_view shard, const Path& folder) {
  const auto parts = map(split_text(shard, '/'), [](std::string_view part) { return parse_integer(part).value_or(0); });
  if (parts.size() != 2 || parts[0] < 1 || parts[0] > parts[1]) {
    fail_usage("--shard {}: expected I/N, with I from 1 to N", printable(shard));
  }
  const auto sizes = map(jobs, [&](const Job& job) { return size_of(folder / job.request.source.model); });
  Ints order = iota(0, std::ssize(jobs));
  std::ranges::stable_sort(order, std::greater(), [&](int64_t job) { return sizes[job]; });
  std::vector<std::uint64_t> loads(std::min<int64_t>(parts[1], std::ssize(jobs)));
  std::vector<Job> ours;
  for (const int64_t job : order) {
    const auto lightest = std::ranges::min_element(loads);
    *lightest += sizes[job];
    if (lightest - loads.begin() == parts[0] - 1) ours.push_back(jobs[job]);
  }
  return ours;
}

}  // namespace graphmill::batch
