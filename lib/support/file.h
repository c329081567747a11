#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>

namespace graphmill {

using Path = std::filesystem::path;

/// An open file, closed with its owner.
class File {
 public:
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  const Path& path() const { return path_; }

 protected:
  File(Path path, int flags);
  ~File();

  int descriptor() const { return descriptor_; }
  [[noreturn]] void fail_to(std::string_view action) const;

 private:
  Path path_;
  int descriptor_;
};

/// Read at offsets, from any thread. It is not mapped: a mapped file counts as our memory, and kills the process if
/// it shrinks.
class InputFile : public File {
 public:
  explicit InputFile(Path path);
  static std::shared_ptr<const InputFile> open(Path path) { return std::make_shared<const InputFile>(std::move(path)); }

  std::uint64_t size() const { return size_; }
  void read(std::uint64_t offset, std::span<std::byte> bytes) const;
  /// Up to `count` bytes, fewer where the file ends.
  std::string text(std::uint64_t offset = 0, std::uint64_t count = UINT64_MAX) const;

 private:
  std::uint64_t size_ = 0;
};

/// A new file, written at offsets from any thread.
class OutputFile : public File {
 public:
  explicit OutputFile(Path path);

  /// Claims the space at once, which is faster than growing and finds a full disk early.
  void reserve(std::uint64_t size) const;
  void write(std::uint64_t offset, std::span<const std::byte> bytes) const;
  void write(std::uint64_t offset, std::string_view text) const { write(offset, std::as_bytes(std::span(text))); }
};

std::string read_file(const Path& path);
void write_file(const Path& path, std::string_view content);

/// The size of a file, or of all the files under a folder.
std::uint64_t size_on_disk(const Path& path);

/// Where a path that a model mentions lies. It may not be absolute or climb out of `folder`; symlinks are followed.
Path path_inside(const Path& folder, std::string_view relative);

}  // namespace graphmill
