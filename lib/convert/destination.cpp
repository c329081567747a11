#include "convert/destination.h"

#include "convert/calibrate.h"
#include "convert/overwrite.h"
#include "convert/report_text.h"
#include "support/fingerprint.h"

namespace graphmill {
namespace {

bool is_empty_or_a_report(const Path& file) {
  if (!exists(file)) return true;
  const std::string head = InputFile(file).text(0, 64);
  return head.empty() || (head.starts_with('{') && head.find("\"graphmill\": \"") != std::string::npos);
}

}  // namespace

Destination::Destination(const Request& request, const Backend& backend, const std::vector<Path>& sources)
    : request_(&request), backend_(&backend), old_output_(stamp_of(request.output)) {
  for (const Path& source : sources) ledger_.will_read(source);
  claim_output(request.output);
  if (!request.dump_ir.empty()) ledger_.will_write(request.dump_ir / "000_imported.mil", "--dump-ir");
  if (!request.saved_pipeline.empty()) {
    for (const Path& file : {request.saved_pipeline, calibration_path(request.saved_pipeline)}) {
      ledger_.will_write(file, "--save-pipeline");
      check_writable(file);
    }
  }
  if (request.report.empty()) return;
  ledger_.will_write(request.report, "--report");
  check_writable(request.report);
}

void Destination::claim_output(const Path& path) {
  ledger_.will_write(path, "-o", request_->force ? Ledger::Inputs::Replace : Ledger::Inputs::SpareUnlessForced);
  check_replaceable(path, request_->force);
}

void Destination::dump(const std::string& name, std::string_view text) {
  ledger_.will_write(request_->dump_ir / name, "--dump-ir");
  replace_file(request_->dump_ir / name, text);
}

Path Destination::stage_pipeline() { return pipeline_.emplace(request_->saved_pipeline).path(); }

void Destination::commit(StagedOutput& output, Report& report) {
  const Path target = normal_output_path(request_->output);
  for (const auto& staged : std::filesystem::directory_iterator(output.folder())) {
    report.written.push_back(target.parent_path() / staged.path().filename());
    if (staged.path() != output.path()) claim_output(report.written.back());
  }
  std::vector<Path> stale = backend_->side_files && exists(target) ? backend_->side_files(target) : std::vector<Path>();
  std::erase_if(stale, [&](const Path& file) { return contains(report.written, file) || ledger_.is_read(file); });
  seal(output.path());
  std::optional<StagedOutput> staged_report;
  if (!request_->report.empty()) write_file(staged_report.emplace(request_->report).path(), to_json(report).dump());

  ledger_.check_inputs_unchanged();
  if (stamp_of(request_->output) != old_output_) check_replaceable(request_->output, request_->force);
  output.commit();
  for (std::error_code ignored; const Path& file : stale) remove(file, ignored);
  if (pipeline_) pipeline_->commit();
  if (staged_report) staged_report->commit();
}

void Destination::report_failure(const Report& report) const {
  // A model that failed to load has not named all its files, so the ledger cannot tell that this is none of them.
  const bool is_safe = report.ops_before > 0 || is_empty_or_a_report(request_->report);
  if (!request_->report.empty() && is_safe) replace_file(request_->report, to_json(report).dump());
}

}  // namespace graphmill
