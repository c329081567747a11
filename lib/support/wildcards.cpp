#include "support/wildcards.h"

#include <set>
#include <span>

#include "support/lists.h"
#include "support/platform/files.h"

namespace graphmill {
namespace {

namespace fs = std::filesystem;
using Matches = std::set<std::string>;

/// A folder that cannot be read has none.
std::vector<Path> entries_matching(const std::string& wildcards, const Path& folder, const Path& parent) {
  std::vector<Path> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder / parent, error); entry != end(entry); entry.increment(error)) {
    const Path name = entry->path().filename();
    if (platform::matches_wildcards(wildcards, name)) entries.push_back(parent / name);
  }
  return entries;
}

/// Adds the paths that start with `path` and go on as `steps` say.
void expand(const Path& folder, const Path& path, std::span<const std::string> steps, Matches& matches) {
  std::error_code ignored;
  if (steps.empty()) {
    if (exists(symlink_status(folder / path, ignored))) matches.insert(path);
  } else if (steps[0] == "**" && steps.size() > 1) {
    expand(folder, path, steps.subspan(1), matches);
    for (const Path& entry : entries_matching("*", folder, path)) {
      if (is_directory(symlink_status(folder / entry, ignored))) expand(folder, entry, steps, matches);
    }
  } else if (steps[0].find_first_of("*?[\\") != std::string::npos) {
    for (const Path& entry : entries_matching(steps[0], folder, path)) expand(folder, entry, steps.subspan(1), matches);
  } else {
    expand(folder, path / steps[0], steps.subspan(1), matches);
  }
}

}  // namespace

std::vector<Path> matching_paths(const std::string& pattern, const Path& folder) {
  if (pattern.empty()) return {};
  if (std::error_code ignored; exists(folder / pattern, ignored)) return {pattern};
  Matches matches;
  expand(folder, {}, map(Path(pattern), [](const Path& step) { return step.string(); }), matches);
  return {matches.begin(), matches.end()};
}

}  // namespace graphmill
