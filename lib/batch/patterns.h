#pragma once

#include "convert/backend.h"

namespace graphmill::batch {

/// The paths, relative to `folder` and sorted, that match a pattern with `*`, `?` and `[...]`. A step `**` stands for
/// any number of folders, but for hidden ones and links. A pattern that is itself a file's path matches just that.
std::vector<Path> matching_paths(const std::string& pattern, const Path& folder);

/// A pattern for an output, with {name}, {folder}, {to} and {ext} filled in.
std::string filled_in(std::string_view pattern, const Path& model, const Backend& backend);

}  // namespace graphmill::batch
