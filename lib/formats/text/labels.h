#pragma once

#include <string>
#include <vector>

#include "support/file.h"

namespace graphmill {

/// The names of a classifier's classes, in order. The file has one on each line, perhaps beside its number, or is JSON
/// or a Python literal: a list, or a map between numbers and labels. A fault is a usage error.
std::vector<std::string> read_labels(const Path& path);

}  // namespace graphmill
