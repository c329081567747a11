#include "batch/record.h"

#include "convert/calibrate.h"
#include "formats/json/node.h"
#include "support/fingerprint.h"
#include "support/platform/files.h"
#include "support/staged_output.h"

namespace graphmill::batch {
namespace {

using Paths = std::vector<Path>;

Path record_path(const Job& job, const Path& folder) {
  const Path output = normal_output_path(folder / job.request.output);
  return output.parent_path() / fmt::format(".{}.graphmill", output.filename().string());
}

/// The files count by their relative names, so that the folder can move.
std::string digest(const Paths& paths, const Path& folder, std::string (*describe)(const Path&)) {
  std::string text;
  for (const Path& path : paths) {
    for (const Path& file : files_under(folder / path)) {
      text += fmt::format("{} {}\n", quote((path / file.lexically_relative(folder / path)).string()), describe(file));
    }
  }
  return hash_of_text(text);
}

}  // namespace

bool is_up_to_date(const Job& job, const Path& folder) {
  try {
    const JsonNode record = JsonNode::read(record_path(job, folder), ExitStatus::BadModel);
    if (record["job"].string() != job.fingerprint) return false;
    const Paths paths = map(record["paths"].items(), [](const JsonNode& path) { return Path(path.string()); });
    // A fresh checkout has new times and the old contents.
    return record["stamps"].string() == digest(paths, folder, stamp_of) ||
           record["contents"].string() == digest(paths, folder, hash_of_file);
  } catch (const std::exception&) {  // the record or one of its files is missing or damaged
    return false;
  }
}

void add_recorded_facts(Outcome& outcome, const Path& folder) {
  if (outcome.kind == Outcome::Kind::Differs) outcome.verdict = word_for(Verdict::Differs);
  const Path path = record_path(*outcome.job, folder);
  if (outcome.is_failure() || !exists(path)) return;
  const JsonNode record = JsonNode::read(path, ExitStatus::BadModel);
  if (record["job"].string() != outcome.job->fingerprint) return;
  outcome.bytes = record["bytes"].unsigned_integer();
  outcome.verdict = record["verdict"].string();
}

void keep_record(const Job& job, const Report& report, std::chrono::system_clock::time_point started) {
  const Path folder = std::filesystem::current_path();
  Paths paths =
      joined(report.sources, map(report.written, [&](const Path& at) { return at.lexically_proximate(folder); }));
  if (!job.request.saved_pipeline.empty()) paths.push_back(job.request.saved_pipeline);
  if (const Path learned = calibration_path(job.request.saved_pipeline);
      !job.request.saved_pipeline.empty() && exists(learned))
    paths.push_back(learned);
  if (!job.request.report.empty()) paths.push_back(job.request.report);
  Json record = Json::object().set("job", job.fingerprint);
  record.set("bytes", report.output_bytes)
      .set("verdict", report.verification ? word_for(report.verification->verdict()) : "");
  record.set("paths", map(paths, [](const Path& path) { return path.string(); }));
  record.set("stamps", digest(paths, folder, stamp_of));
  record.set("contents", digest(paths, folder, hash_of_file));
  const auto is_newer = [&](const Path& file) {
    return platform::status_of(file).changed > started.time_since_epoch();
  };
  const auto has_changed = [&](const Path& source) { return std::ranges::any_of(files_under(source), is_newer); };
  if (std::ranges::none_of(report.sources, has_changed)) replace_file(record_path(job, folder), record.dump());
}

}  // namespace graphmill::batch
