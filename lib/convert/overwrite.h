#pragma once

#include <map>
#include <vector>

#include "support/file.h"

// What a conversion may replace, apart from its inputs (see ledger.h): any file, and a folder only if nothing in it is
// somebody's work.
namespace graphmill {

/// Refuses, as a usage error, to replace a folder that would be missed. Even `force` spares the current folder.
void check_replaceable(const Path& output, bool force);

/// The file named `output` and then `suffix`, if it exists and `output` has its name in it.
std::vector<Path> mentioned_side_files(const Path& output, std::string_view suffix);

/// Leaves in an output folder what `check_replaceable` needs to know it again, unless that is there already.
/// The files whose `hashes` are given are not read.
void seal(const Path& output, const std::map<Path, std::string>& hashes = {});

}  // namespace graphmill
