#include "convert/side_files.h"

namespace graphmill {
namespace {

constexpr std::string_view prefix = "graphmill.side_file:";

}  // namespace

void note_side_file(Program& program, const Path& path) { program.metadata[std::string(prefix) + path.string()]; }

std::vector<Path> take_side_files(Program& program) {
  std::vector<Path> files;
  std::erase_if(program.metadata, [&](const auto& entry) {
    if (entry.first.starts_with(prefix)) files.emplace_back(entry.first.substr(prefix.size()));
    return entry.first.starts_with(prefix);
  });
  return files;
}

}  // namespace graphmill
