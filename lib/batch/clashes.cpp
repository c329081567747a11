#include "batch/clashes.h"

#include <map>

#include "support/staged_output.h"

namespace graphmill::batch {
namespace {

/// A path that the batch reads or writes.
struct Access {
  enum class Kind : std::uint8_t { Read, Write, SharedWrite };

  Kind kind;
  Path path;
  std::function<std::string()> role;  // "the output for a.onnx of jobs.json:3:5"; a place takes time to spell
};

/// Letter case is ignored, as on a Mac, so that a manifest means the same everywhere.
Path comparable(const Path& path) {
  std::error_code ignored;
  return lower_case(normal_output_path(weakly_canonical(path, ignored)).string());
}

std::vector<Access> accesses_of(const Job& job, const JsonNode& entry, const Path& folder) {
  using Kind = Access::Kind;
  const Request& request = job.request;
  std::vector<Access> all;
  const auto add = [&](Kind kind, const Path& path, std::string_view what) {
    all.push_back({kind, folder / path, [&, what] {
                     return fmt::format("{} for {} of {}", what, quote(request.source.model.string()), entry.place());
                   }});
  };
  add(Kind::Write, request.output, "the output");
  for (const Path& file : usual_side_files(request.output)) add(Kind::Write, file, "a side file of the output");
  if (!request.report.empty()) add(Kind::Write, request.report, "the report");
  if (!request.saved_pipeline.empty()) add(Kind::Write, request.saved_pipeline, "the saved pipeline");
  if (!request.dump_ir.empty()) add(Kind::SharedWrite, request.dump_ir / "000_imported.mil", "a dump");
  for (const Path& file : job.reads) add(Kind::Read, file, "an input");
  for (const Path& file : usual_side_files(folder / request.source.model)) {
    if (exists(file)) add(Kind::Read, file, "an input");
  }
  return all;
}

void check_apart(const Access& a, const Access& b, const Path& folder) {
  if (a.kind == b.kind && a.kind != Access::Kind::Write) return;
  const auto shown = [&](const Access& access) { return quote(access.path.lexically_proximate(folder).string()); };
  fail_usage("{}, {}, clashes with {}, {}; set them apart with {{folder}}, {{to}} or another folder", shown(a),
             a.role(), shown(b), b.role());
}

}  // namespace

std::vector<Path> usual_side_files(const Path& model) {
  return map(Texts{".data", "_data", ".safetensors"}, [&](const std::string& suffix) { return Path(model) += suffix; });
}

void check_clashes(const std::vector<Job>& jobs, const std::vector<JsonNode>& entries, const Path& manifest,
                   const std::vector<Path>& reports) {
  const Path folder = canonical(absolute(manifest).parent_path());
  std::vector<Access> all{{Access::Kind::Read, absolute(manifest), [] { return "which is an input"; }}};
  for (std::size_t i = 0; i < jobs.size(); ++i) all = joined(std::move(all), accesses_of(jobs[i], entries[i], folder));
  for (const Path& report : reports)
    all.push_back({Access::Kind::Write, absolute(report), [] { return "a report of the batch"; }});

  std::map<Path, const Access*> by_path;
  for (const Access& access : all) {
    const auto [first, is_new] = by_path.emplace(comparable(access.path), &access);
    if (!is_new) check_apart(access, *first->second, folder);
  }
  for (const auto& [path, access] : by_path) {
    for (Path above = path.parent_path(); above.has_relative_path(); above = above.parent_path()) {
      if (const auto found = by_path.find(above); found != by_path.end()) check_apart(*access, *found->second, folder);
    }
  }
}

}  // namespace graphmill::batch
