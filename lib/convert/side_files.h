#pragma once

#include <vector>

#include "ir/program.h"
#include "support/file.h"

namespace graphmill {

/// A frontend notes each file that it reads besides the model, so that no output replaces it and `batch` sees it
/// change. The notes travel in the program's metadata as far as `load`, which takes them out.
void note_side_file(Program& program, const Path& path);
std::vector<Path> take_side_files(Program& program);

}  // namespace graphmill
