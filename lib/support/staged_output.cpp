#include "support/staged_output.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>
#include <vector>

#include "support/error.h"

namespace graphmill {
namespace {

bool exchange(const Path& a, const Path& b) {
#ifdef __APPLE__
  return ::renamex_np(a.c_str(), b.c_str(), RENAME_SWAP) == 0;
#else
  return ::renameat2(AT_FDCWD, a.c_str(), AT_FDCWD, b.c_str(), RENAME_EXCHANGE) == 0;
#endif
}

/// What was at `destination` ends up in the stage, and goes with it.
void replace(const Path& staged, const Path& destination) {
  if (exchange(staged, destination)) return;
  std::error_code error;
  const Path displaced = Path(staged) += ".old";
  const bool displacing = is_directory(destination, error);  // this file system cannot exchange
  if (displacing) rename(destination, displaced, error);
  rename(staged, destination, error);
  if (!error) return;
  const std::string cause = error.message();
  if (displacing) rename(displaced, destination, error);
  fail("cannot write {}: {}", destination.string(), cause);
}

}  // namespace

StagedOutput::StagedOutput(const Path& destination) : destination_(absolute(destination).lexically_normal()) {
  if (!destination_.has_filename()) destination_ = destination_.parent_path();
  std::error_code error;
  create_directories(destination_.parent_path(), error);
  std::string pattern = destination_.parent_path() / ".graphmill-XXXXXX";
  if (!error && ::mkdtemp(pattern.data()) == nullptr) error.assign(errno, std::generic_category());
  require(!error, "cannot write {}: {}", destination.string(), error.message());
  stage_ = pattern;
}

StagedOutput::~StagedOutput() {
  std::error_code ignored;
  remove_all(stage_, ignored);
}

void StagedOutput::commit() {
  const std::vector<Path> entries(std::filesystem::directory_iterator(stage_), {});
  for (const Path& entry : entries) {
    if (entry != path()) replace(entry, destination_.parent_path() / entry.filename());
  }
  replace(path(), destination_);
}

}  // namespace graphmill
