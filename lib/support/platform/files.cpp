#include "support/platform/files.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <system_error>

#include "support/error.h"

namespace graphmill::platform {
namespace {

[[noreturn]] void fail_to(std::string_view action, const Path& path) {
  const std::string cause = std::generic_category().message(errno);
  fail("cannot {} {}: {}", action, path.string(), cause);
}

int flags_for(OpenFile::Mode mode) {
  if (mode == OpenFile::Mode::Write) return O_WRONLY | O_CREAT | O_TRUNC;
  if (mode == OpenFile::Mode::Folder) return O_RDONLY | O_DIRECTORY;
  return O_RDONLY | O_NONBLOCK;  // or opening a named pipe would wait for a writer
}

FileStatus summary(const struct stat& status) {
#ifdef __APPLE__
  const timespec time = status.st_ctimespec;
#else
  const timespec time = status.st_ctim;
#endif
  return {S_ISREG(status.st_mode), static_cast<std::uint64_t>(status.st_size), status.st_ino,
          std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec)};
}

}  // namespace

FileStatus status_of(const Path& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) fail_to("read", path);
  return summary(status);
}

OpenFile::OpenFile(Path path, Mode mode)
    : path_(std::move(path)), descriptor_(::open(path_.c_str(), flags_for(mode) | O_CLOEXEC, 0666)) {
  if (descriptor_ < 0) fail_to("open", path_);
}

OpenFile::~OpenFile() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

FileStatus OpenFile::status() const {
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0) fail_to("read", path_);
  return summary(status);
}

// A new descriptor has the lowest number that is free, so all those below it are in use.
bool OpenFile::is_scarce() const {
  const long limit = ::sysconf(_SC_OPEN_MAX);
  return limit > 0 && descriptor_ >= limit / 2;
}

std::size_t OpenFile::read(std::uint64_t offset, std::span<std::byte> bytes) const {
  std::size_t done = 0;
  while (done < bytes.size()) {
    const ssize_t count = ::pread(descriptor_, &bytes[done], bytes.size() - done, static_cast<off_t>(offset + done));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to("read", path_);
    if (count == 0) break;
    done += count;
  }
  return done;
}

void OpenFile::write(std::uint64_t offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count = ::pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_to("write", path_);
    offset += count;
    bytes = bytes.subspan(count);
  }
}

void OpenFile::reserve(std::uint64_t size) const {
#ifdef __linux__
  if (size > 0 && ::fallocate(descriptor_, 0, 0, static_cast<off_t>(size)) != 0 && errno == ENOSPC)
    fail_to("write", path_);
#endif
  if (::ftruncate(descriptor_, static_cast<off_t>(size)) != 0) fail_to("write", path_);
}

OpenFile::Lock OpenFile::try_lock() const {
  if (::flock(descriptor_, LOCK_EX | LOCK_NB) == 0) return Lock::Taken;
  return errno == EWOULDBLOCK ? Lock::Busy : Lock::Unsupported;
}

void OpenFile::close() {
  if (descriptor_ >= 0 && ::close(std::exchange(descriptor_, -1)) != 0) fail_to("write", path_);
}

Path make_private_folder(const Path& prefix, std::error_code& error) {
  std::string name = prefix.string() + "XXXXXX";
  error.assign(::mkdtemp(name.data()) ? 0 : errno, std::generic_category());
  return name;
}

bool exchange(const Path& a, const Path& b) {
#ifdef __APPLE__
  return ::renamex_np(a.c_str(), b.c_str(), RENAME_SWAP) == 0;
#else
  return ::renameat2(AT_FDCWD, a.c_str(), AT_FDCWD, b.c_str(), RENAME_EXCHANGE) == 0;
#endif
}

bool matches_wildcards(const std::string& pattern, const std::string& name) {
  return ::fnmatch(pattern.c_str(), name.c_str(), FNM_PERIOD) == 0;
}

}  // namespace graphmill::platform
