#include "support/file.h"

#include <algorithm>
#include <exception>

#include "support/error.h"
#include "support/platform/files.h"
#include "support/text.h"

namespace graphmill {
namespace {

using platform::OpenFile;

std::string identity_of(const platform::FileStatus& status) {
  return fmt::format("{} {}", status.inode, status.changed.count());
}

}  // namespace

InputFile::InputFile(Path path)
    : path_(std::move(path)), kept_open_(std::make_shared<const OpenFile>(path_, OpenFile::Mode::Read)) {
  const platform::FileStatus status = kept_open_->status();
  require(status.is_regular, "{} is not a regular file", path_.string());
  size_ = status.size;
  if (!kept_open_->is_scarce()) return;
  kept_open_.reset();
  absolute_path_ = absolute(path_);
  identity_ = identity_of(status);
}

std::shared_ptr<const OpenFile> InputFile::reopen() const {
  auto file = std::make_shared<const OpenFile>(absolute_path_, OpenFile::Mode::Read);
  require(identity_of(file->status()) == identity_, "{} was changed while being read; try again", path_.string());
  return file;
}

void InputFile::read(std::uint64_t offset, std::span<std::byte> bytes) const {
  const std::size_t count = kept_open_ ? kept_open_->read(offset, bytes) : reopen()->read(offset, bytes);
  if (count < bytes.size())
    fail("{} is cut short at byte {}; was it changed while being read?", path_.string(), offset + count);
}

std::string InputFile::text(std::uint64_t offset, std::uint64_t count) const {
  std::string text(std::min(count, size_ - std::min(offset, size_)), '\0');
  read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

OutputFile::OutputFile(Path path) : file_(std::make_unique<OpenFile>(std::move(path), OpenFile::Mode::Write)) {}

OutputFile::~OutputFile() noexcept(false) {
  if (std::uncaught_exceptions() == 0) close();
}

const Path& OutputFile::path() const { return file_->path(); }

void OutputFile::reserve(std::uint64_t size) const { file_->reserve(size); }

void OutputFile::write(std::uint64_t offset, std::span<const std::byte> bytes) const { file_->write(offset, bytes); }

void OutputFile::close() { file_->close(); }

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

Path side_file_of(const Path& model, std::string_view relative) {
  Path file = path_inside(model.parent_path(), relative);
  require(lies_within(file, absolute(model).parent_path()) || lies_within(file, canonical(model).parent_path()),
          "{} is a link that leads outside the model's folder; put a copy of the file there", quote(relative));
  return file;
}

bool lies_within(const Path& path, const Path& folder) {
  std::error_code ignored;
  const Path real_folder = weakly_canonical(absolute(folder), ignored);
  const Path way = weakly_canonical(absolute(path), ignored).lexically_relative(real_folder);
  return !way.empty() && *way.begin() != "..";
}

}  // namespace graphmill
