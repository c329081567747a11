#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/file.h"

// Hashes that tell whether something has changed. They are fast, and no defence against a forger.
namespace graphmill {

std::string hash_of_text(std::string_view text);
std::string hash_of_file(const Path& path);

/// Changes whenever a file, or any file in a folder, is written, replaced, added or removed. It reads no content.
std::string stamp_of(const Path& path);

/// A file itself, or those in a folder, sorted, without the caches that Python, ruff and the Finder leave there.
std::vector<Path> files_under(const Path& path);

}  // namespace graphmill
