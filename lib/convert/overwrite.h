#pragma once

#include <vector>

#include "support/file.h"

// What a conversion may replace: any file but its inputs, and a folder only if nothing in it is somebody's work.
namespace graphmill {

/// Whether `path` is `folder` or lies under it, once links are followed.
bool lies_within(const Path& path, const Path& folder);

/// Refuses, as a usage error, to replace what would be missed. Even `force` spares a folder that holds an input or the
/// current folder.
void check_replaceable(const Path& output, const std::vector<Path>& inputs, bool force);

/// Leaves in an output folder what `check_replaceable` needs to know it again.
void seal(const Path& output);

}  // namespace graphmill
