#pragma once

#include <chrono>

#include "support/file.h"

namespace graphmill::platform {

struct FileStatus {
  bool is_regular;
  std::uint64_t size;
  std::uint64_t inode;
  /// Unlike the time of modification, no program can set this one back.
  std::chrono::nanoseconds changed;
};

/// Follows links. A missing file is an error.
FileStatus status_of(const Path& path);

/// A descriptor, closed with its owner. Every error names the path.
class OpenFile {
 public:
  enum class Mode : std::uint8_t { Read, Write, Folder };
  enum class Lock : std::uint8_t { Taken, Busy, Unsupported };

  OpenFile(Path path, Mode mode);
  ~OpenFile();
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  const Path& path() const { return path_; }
  FileStatus status() const;
  /// Whether the process has used up half of its descriptors, counting this one.
  bool is_scarce() const;

  /// Returns how many bytes it has read, which is fewer only where the file ends.
  std::size_t read(std::uint64_t offset, std::span<std::byte> bytes) const;
  void write(std::uint64_t offset, std::span<const std::byte> bytes) const;
  void reserve(std::uint64_t size) const;
  /// The lock is advisory, and ends with the descriptor however the process ends.
  Lock try_lock() const;
  /// Unlike the destructor, this reports a failure. A second call does nothing.
  void close();

 private:
  Path path_;
  int descriptor_;
};

/// Makes a folder for its owner alone, named `prefix` and six random letters.
Path make_private_folder(const Path& prefix, std::error_code& error);

/// Swaps two names at once, if both exist and the file system can.
bool exchange(const Path& a, const Path& b);

/// As a shell matches one name against `*`, `?` and `[...]`: none of them stands for a leading dot.
bool matches_wildcards(const std::string& pattern, const std::string& name);

}  // namespace graphmill::platform
