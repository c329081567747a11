#pragma once

#include <string>
#include <vector>

#include "support/file.h"

namespace graphmill {

/// The paths, relative to `folder` and sorted, that match a pattern with `*`, `?` and `[...]`. A step `**` stands for
/// any number of folders, but for hidden ones and links. A pattern that is itself a file's path matches just that.
std::vector<Path> matching_paths(const std::string& pattern, const Path& folder);

}  // namespace graphmill
