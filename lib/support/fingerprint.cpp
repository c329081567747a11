#include "support/fingerprint.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "support/error.h"
#include "support/lists.h"
#include "support/parallel.h"
#include "support/platform/files.h"

namespace graphmill {
namespace {

constexpr std::uint64_t chunk_size = 1 << 18;

std::size_t chunks_in(std::uint64_t size) { return (size + chunk_size - 1) / chunk_size; }

std::string hash_of_chunks(const std::vector<std::string>& hashes) {
  return hash_of_text(fmt::to_string(fmt::join(hashes, "")));
}

}  // namespace

std::string hash_of_text(std::string_view text) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string hash_of_file(const Path& path) {
  const InputFile file(path);
  std::vector<std::string> hashes(chunks_in(file.size()));
  parallel_for(std::ssize(hashes), [&](int64_t i) { hashes[i] = hash_of_text(file.text(i * chunk_size, chunk_size)); });
  return hash_of_chunks(hashes);
}

FileHasher::FileHasher(std::uint64_t size) : size_(size), hashes_(chunks_in(size)), chunks_(hashes_.size()) {}

void FileHasher::add(std::uint64_t offset, std::span<const std::byte> bytes) {
  for (std::size_t taken = 0; !bytes.empty(); offset += taken, bytes = bytes.subspan(taken)) {
    const std::size_t index = offset / chunk_size;
    const std::size_t length = std::min(chunk_size, size_ - index * chunk_size);
    taken = std::min<std::size_t>(bytes.size(), length - offset % chunk_size);
    Chunk& chunk = chunks_[index];
    const std::scoped_lock lock(chunk.mutex);
    if (!chunk.bytes) chunk.bytes = std::make_unique_for_overwrite<char[]>(length);
    std::memcpy(&chunk.bytes[offset % chunk_size], bytes.data(), taken);
    chunk.filled += taken;
    if (chunk.filled == length) hashes_[index] = hash_of_text({std::exchange(chunk.bytes, {}).get(), length});
  }
}

std::string FileHasher::hash() const { return hash_of_chunks(hashes_); }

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
