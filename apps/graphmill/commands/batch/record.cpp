#include "apps/graphmill/commands/batch/record.h"

#include <sys/stat.h>

#include "apps/graphmill/commands/command.h"
#include "formats/json/node.h"
#include "support/fingerprint.h"
#include "support/staged_output.h"
#include "support/version.h"

namespace graphmill::batch {
namespace {

using Paths = std::vector<Path>;

Path record_path(const Job& job) {
  const Path output = normal_output_path(job.request.output);
  return output.parent_path() / fmt::format(".{}.graphmill", output.filename().string());
}

/// Unlike the time of modification, no program can set this one back.
std::chrono::nanoseconds time_of_change(const Path& file) {
  struct stat status{};
  require(::stat(file.c_str(), &status) == 0, "{} is missing", file.string());
#ifdef __APPLE__
  const timespec time = status.st_ctimespec;
#else
  const timespec time = status.st_ctim;
#endif
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

std::string stamp_of_file(const Path& file) {
  const auto changed = time_of_change(file);
  return fmt::format("{} {} {}", changed.count(), file_size(file), canonical(file).string());
}

std::string digest(const Paths& paths, std::string (*describe)(const Path&)) {
  std::string text;
  for (const Path& path : paths) {
    for (const Path& file : files_under(path)) text += fmt::format("{} {}\n", quote(file.string()), describe(file));
  }
  return hash_of_text(text);
}

}  // namespace

// Where the program can read itself, two builds of one version are told apart.
Records::Records() : tool_(version()) {
  if (const Path self = "/proc/self/exe"; exists(self)) tool_ += " " + hash_of_file(self);
}

bool Records::is_up_to_date(const Job& job) const {
  try {
    const JsonNode record = JsonNode::read(record_path(job), ExitStatus::BadModel);
    if (record["tool"].string() != tool_ || record["job"].string() != job.key) return false;
    const Paths paths = map(record["paths"].items(), [](const JsonNode& path) { return Path(path.string()); });
    // A fresh checkout has new times and the old contents.
    return record["stamps"].string() == digest(paths, stamp_of_file) ||
           record["contents"].string() == digest(paths, hash_of_file);
  } catch (const std::exception&) {  // the record or one of its files is missing or damaged
    return false;
  }
}

void Records::keep(const Job& job, const Report& report, Time started) const {
  const Path here = std::filesystem::current_path();
  Paths paths =
      joined(report.sources, map(report.written, [&](const Path& at) { return at.lexically_proximate(here); }));
  if (!job.report.empty()) paths.push_back(job.report);
  Json record = Json::object().set("tool", tool_).set("job", job.key);
  record.set("paths", map(paths, [](const Path& path) { return path.string(); }));
  record.set("stamps", digest(paths, stamp_of_file));
  record.set("contents", digest(paths, hash_of_file));
  const auto is_newer = [&](const Path& file) { return time_of_change(file) > started.time_since_epoch(); };
  const auto has_changed = [&](const Path& source) { return std::ranges::any_of(files_under(source), is_newer); };
  if (std::ranges::none_of(report.sources, has_changed)) write_report(record_path(job), record);
}

}  // namespace graphmill::batch
