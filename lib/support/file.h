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

namespace platform {
class OpenFile;
}

/// Read at offsets, from any thread. It is not mapped: a mapped file counts as our memory, and kills the process if
/// it shrinks. There may be any number of these: when descriptors run short, the file is opened for each read.
class InputFile {
 public:
  explicit InputFile(Path path);
  static std::shared_ptr<const InputFile> open(Path path) { return std::make_shared<const InputFile>(std::move(path)); }

  const Path& path() const { return path_; }
  std::uint64_t size() const { return size_; }
  void read(std::uint64_t offset, std::span<std::byte> bytes) const;
  /// Up to `count` bytes, fewer where the file ends.
  std::string text(std::uint64_t offset = 0, std::uint64_t count = UINT64_MAX) const;

 private:
  std::shared_ptr<const platform::OpenFile> reopen() const;

  Path path_;
  std::uint64_t size_ = 0;
  std::shared_ptr<const platform::OpenFile> kept_open_;
  // Otherwise, where to find the file again, and how to know it.
  Path absolute_path_;
  std::string identity_;
};

/// A new file, written at offsets from any thread.
class OutputFile {
 public:
  explicit OutputFile(Path path);
  /// Closes the file, and so may throw, unless another error is on its way.
  ~OutputFile() noexcept(false);

  const Path& path() const;
  /// Claims the space at once, which is faster than growing and finds a full disk early.
  void reserve(std::uint64_t size) const;
  void write(std::uint64_t offset, std::span<const std::byte> bytes) const;
  void write(std::uint64_t offset, std::string_view text) const { write(offset, std::as_bytes(std::span(text))); }
  /// A network drive may report a failed write only here.
  void close();

 private:
  std::unique_ptr<platform::OpenFile> file_;
};

std::string read_file(const Path& path);
void write_file(const Path& path, std::string_view content);

/// The size of a file, or of all the files under a folder.
std::uint64_t size_on_disk(const Path& path);

/// Where a path that a model mentions lies. It may not be absolute or climb out of `folder`; symlinks are followed.
Path path_inside(const Path& folder, std::string_view relative);

/// The same for a file that `model` mentions, whose links must not lead out either: it lies under the model's folder,
/// or under the one that the model itself is linked into, as in a hub's cache.
Path side_file_of(const Path& model, std::string_view relative);

/// Whether `path` is `folder` or lies under it, once links are followed.
bool lies_within(const Path& path, const Path& folder);

}  // namespace graphmill
