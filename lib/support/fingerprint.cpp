#include "support/fingerprint.h"

#include <xxhash.h>

#include <algorithm>
#include <array>

#include "support/error.h"
#include "support/lists.h"
#include "support/parallel.h"
#include "support/platform/files.h"

namespace graphmill {

std::string hash_of_text(std::string_view text) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string hash_of_file(const Path& path) {
  constexpr std::uint64_t chunk_size = 1 << 18;
  const InputFile file(path);
  std::vector<std::string> hashes((file.size() + chunk_size - 1) / chunk_size);
  parallel_for(std::ssize(hashes), [&](int64_t i) { hashes[i] = hash_of_text(file.text(i * chunk_size, chunk_size)); });
  return hash_of_text(fmt::to_string(fmt::join(hashes, "")));
}

std::string stamp_of(const Path& path) {
  std::string stamps;
  for (const Path& file : files_under(path)) {
    if (std::error_code ignored; !exists(file, ignored)) continue;
    const platform::FileStatus status = platform::status_of(file);
    stamps += fmt::format("{} {} {}\n", status.changed.count(), status.size, canonical(file).string());
  }
  return hash_of_text(stamps);
}

std::vector<Path> files_under(const Path& path) {
  constexpr std::array<std::string_view, 4> caches{"__pycache__", ".ruff_cache", ".mypy_cache", ".DS_Store"};
  if (!is_directory(path)) return {path};
  std::vector<Path> files;
  for (auto entry = std::filesystem::recursive_directory_iterator(path); entry != end(entry); ++entry) {
    if (contains(caches, entry->path().filename().string())) {
      entry.disable_recursion_pending();
    } else if (entry->is_symlink() || !entry->is_directory()) {
      files.push_back(entry->path());
    }
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace graphmill
