#include "formats/binary/zip.h"
#include "fuzz/fuzzing.h"

// The input is the entries of an archive, each after a line with its name. So mutations reach the pickles, the source
// and the JSON, which the archive's checksums would shield.
void graphmill::fuzz(std::string_view input) {
  std::vector<NamedBytes> entries;
  for (std::string_view rest = input; !rest.empty();) {
    const std::string_view part = rest.substr(0, rest.find(file_separator));
    rest.remove_prefix(std::min(rest.size(), part.size() + file_separator.size()));
    const std::size_t end = std::min(part.find('\n'), part.size());
    entries.push_back({std::string(part.substr(0, end)), std::string(part.substr(std::min(end + 1, part.size())))});
  }
  const Path model = write_files("", {}) / "model.pt";
  remove(model);
  write_zip(OutputFile(model), entries);
  load_and_convert(model, "pytorch", input);
}
