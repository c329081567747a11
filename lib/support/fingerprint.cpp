#include "support/fingerprint.h"

#include <xxhash.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <future>
#include <thread>

#include "support/error.h"
#include "support/lists.h"

namespace graphmill {

std::string hash_of_text(std::string_view text) {
  const XXH128_hash_t hash = XXH3_128bits(text.data(), text.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string hash_of_file(const Path& path) {
  constexpr std::uint64_t chunk_size = 1 << 18;
  const InputFile file(path);
  std::vector<std::string> hashes((file.size() + chunk_size - 1) / chunk_size);
  std::atomic<std::size_t> next = 0;
  const auto take_turns = [&] {
    std::string chunk;
    for (std::size_t i = next++; i < hashes.size(); i = next++) {
      chunk.resize(std::min(chunk_size, file.size() - i * chunk_size));
      file.read(i * chunk_size, std::as_writable_bytes(std::span(chunk)));
      hashes[i] = hash_of_text(chunk);
    }
  };
  // Threads that end here, since `batch` forks afterwards and a pool would not survive that.
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min<std::size_t>(std::thread::hardware_concurrency(), hashes.size() / 16))
    helpers.push_back(std::async(std::launch::async, take_turns));
  take_turns();
  for (std::future<void>& helper : helpers) helper.get();
  return hash_of_text(fmt::to_string(fmt::join(hashes, "")));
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
