#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "support/file.h"

// Hashes that tell whether something has changed. They are fast, and no defence against a forger.
namespace graphmill {

std::string hash_of_text(std::string_view text);
std::string hash_of_file(const Path& path);

/// Gives the `hash_of_file` of a file from its writes, which may come in any order and from any thread.
class FileHasher {
 public:
  explicit FileHasher(std::uint64_t size);

  /// Each byte of the file must come once.
  void add(std::uint64_t offset, std::span<const std::byte> bytes);
  std::string hash() const;

 private:
  struct Chunk {
    std::mutex mutex;
    std::unique_ptr<char[]> bytes;  // until all have come
    std::size_t filled = 0;
  };

  std::uint64_t size_;
  std::vector<std::string> hashes_;
  std::vector<Chunk> chunks_;
};

/// Changes whenever a file, or any file in a folder, is written, replaced, added or removed. It reads no content.
std::string stamp_of(const Path& path);

/// A file itself, or those in a folder, sorted, without the caches that Python, ruff and the Finder leave there.
std::vector<Path> files_under(const Path& path);

}  // namespace graphmill
