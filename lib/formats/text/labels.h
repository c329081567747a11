#pragma once

#include <string>
#include <vector>

#include "support/file.h"

namespace graphmill {

/// The names of a classifier's classes, in order. The file has one on each line, or is JSON: a list, or an object by
/// number, which may be the `id2label` of a configuration. A fault is a usage error.
std::vector<std::string> read_labels(const Path& path);

}  // namespace graphmill
