#pragma once

#include "support/file.h"

namespace graphmill {

/// Keeps an output out of sight until it is complete. Write a file or a folder at `path()`, and any side files next
/// to it; `commit()` moves them all into place. Without a commit, nothing is left behind. What replaces an older
/// output takes over its permissions.
///
/// Name a side file after the whole of the output's name (`model.onnx.data`), so that it can be nobody else's.
class StagedOutput {
 public:
  explicit StagedOutput(const Path& destination);
  ~StagedOutput();
  StagedOutput(const StagedOutput&) = delete;
  StagedOutput& operator=(const StagedOutput&) = delete;

  Path path() const { return stage_ / destination_.filename(); }
  const Path& folder() const { return stage_; }
  void commit();

  /// Removes what killed processes of this machine had staged beside `destination`.
  static void sweep(const Path& destination);
  /// Removes what this process is staging there, from any thread: for one that is about to die of a signal.
  static void abandon(const Path& destination);

 private:
  Path destination_;
  Path stage_;
  std::unique_ptr<platform::OpenFile> in_use_;  // the stage, locked
};

/// `write_file`, by way of a stage.
void replace_file(const Path& path, std::string_view content);

/// Finds out before the work is done that `replace_file` would fail.
void check_writable(const Path& file);

/// An absolute path with no `.`, `..` or link before its last part, and no slash after it.
Path normal_output_path(const Path& path);

}  // namespace graphmill
