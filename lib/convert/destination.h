#pragma once

#include "convert/ledger.h"
#include "convert/report.h"
#include "convert/request.h"
#include "support/staged_output.h"

namespace graphmill {

/// All that one conversion leaves on disk: the output with its side files, the report, the saved pipeline and the
/// dumps. Making it checks that each may be written, before any work is done.
class Destination {
 public:
  Destination(const Request& request, const Backend& backend, const std::vector<Path>& sources);

  Ledger& ledger() { return ledger_; }
  void dump(const std::string& name, std::string_view text);

  /// Where to write the pipeline file that `commit` then moves into place too.
  Path stage_pipeline();

  /// Moves the staged output and the report into place, unless that has ceased to be safe. Notes what it wrote.
  void commit(StagedOutput& output, Report& report);
  /// Writes the report alone.
  void report_failure(const Report& report) const;

 private:
  void claim_output(const Path& path);

  const Request* request_;
  const Backend* backend_;
  Ledger ledger_;
  std::optional<StagedOutput> pipeline_;
  std::string old_output_;  // its stamp when it was found replaceable
};

}  // namespace graphmill
