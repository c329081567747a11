#pragma once

#include "support/file.h"

namespace graphmill {

/// Keeps an output out of sight until it is complete. Write a file or a folder at `path()`, and any side files next
/// to it; `commit()` moves them all into place. Without a commit, nothing is left behind.
class StagedOutput {
 public:
  explicit StagedOutput(const Path& destination);
  ~StagedOutput();
  StagedOutput(const StagedOutput&) = delete;
  StagedOutput& operator=(const StagedOutput&) = delete;

  Path path() const { return stage_ / destination_.filename(); }
  const Path& folder() const { return stage_; }
  void commit();

 private:
  Path destination_;
  Path stage_;
};

}  // namespace graphmill
