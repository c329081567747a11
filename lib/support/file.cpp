#include "support/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <system_error>

#include "support/error.h"
#include "support/text.h"

namespace graphmill {

File::File(Path path, int flags) : path_(std::move(path)), descriptor_(::open(path_.c_str(), flags | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail_to("open");
}

File::~File() { ::close(descriptor_); }

void File::fail_to(std::string_view action) const {
  const std::string cause = std::generic_category().message(errno);
  fail("cannot {} {}: {}", action, path_.string(), cause);
}

// Without O_NONBLOCK, opening a named pipe would wait for a writer.
InputFile::InputFile(Path path) : File(std::move(path), O_RDONLY | O_NONBLOCK) {
  struct stat status{};
  if (::fstat(descriptor(), &status) != 0) fail_to("read");
  require(S_ISREG(status.st_mode), "{} is not a regular file", this->path().string());
  size_ = status.st_size;
}

void InputFile::read(std::uint64_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::pread(descriptor(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to("read");
    if (count == 0) fail("{} is cut short at byte {}; was it changed while being read?", path().string(), offset);
    offset += count;
    bytes = bytes.subspan(count);
  }
}

std::string InputFile::text(std::uint64_t offset, std::uint64_t count) const {
  std::string text(std::min(count, size_ - std::min(offset, size_)), '\0');
  read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

OutputFile::OutputFile(Path path) : File(std::move(path), O_WRONLY | O_CREAT | O_TRUNC) {}

void OutputFile::reserve(std::uint64_t size) const {
#ifdef __linux__
  if (size > 0 && ::fallocate(descriptor(), 0, 0, static_cast<off_t>(size)) != 0 && errno == ENOSPC) fail_to("write");
#endif
  if (::ftruncate(descriptor(), static_cast<off_t>(size)) != 0) fail_to("write");
}

void OutputFile::write(std::uint64_t offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::pwrite(descriptor(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to("write");
    offset += count;
    bytes = bytes.subspan(count);
  }
}

std::string read_file(const Path& path) { return InputFile(path).text(); }

void write_file(const Path& path, std::string_view content) { OutputFile(path).write(0, content); }

std::uint64_t size_on_disk(const Path& path) {
  if (!is_directory(path)) return file_size(path);
  std::uint64_t size = 0;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(path)) {
    if (entry.is_regular_file()) size += entry.file_size();
  }
  return size;
}

Path path_inside(const Path& folder, std::string_view relative) {
  const Path path(relative);
  const bool climbs = std::ranges::find(path, Path("..")) != path.end();
  require(!path.is_absolute() && !climbs && relative.find('\0') == std::string_view::npos,
          "the path {} leads outside the model's folder; move the file beside the model and give a relative path",
          quote(relative));
  return folder / path;
}

}  // namespace graphmill
