#include "convert/overwrite.h"

#include <algorithm>
#include <map>

#include "formats/coreml/package.h"
#include "formats/json/node.h"
#include "formats/json/writer.h"
#include "support/fingerprint.h"
#include "support/text.h"

namespace graphmill {
namespace {

constexpr std::string_view seal_name = ".graphmill";

std::vector<Path> sealed_files(const Path& folder) {
  std::vector<Path> files = files_under(folder);
  std::erase(files, folder / seal_name);
  return files;
}

std::string key_of(const Path& file, const Path& folder) { return printable(file.lexically_relative(folder).string()); }

/// A file that has been removed is no loss.
void check_unedited(const Path& folder) {
  std::map<std::string, std::string> hashes;
  for (const JsonNode& entry : JsonNode::read(folder / seal_name, ExitStatus::BadUsage).members()) {
    hashes[entry.key()] = entry.string();
  }
  for (const Path& file : sealed_files(folder)) {
    const auto known = hashes.find(key_of(file, folder));
    if (known != hashes.end() && is_regular_file(file) && known->second == hash_of_file(file)) continue;
    fail_usage("{} was {} after graphmill wrote {}; choose another -o, or give --force to lose that work",
               key_of(file, folder), known == hashes.end() ? "added" : "edited", folder.string());
  }
}

}  // namespace

std::vector<Path> mentioned_side_files(const Path& output, std::string_view suffix) {
  constexpr std::uint64_t most_searched = 1 << 28;  // a model whose weights lie elsewhere is small
  const Path side = Path(output) += suffix;
  if (!is_regular_file(output) || !is_regular_file(side)) return {};
  if (InputFile(output).text(0, most_searched).find(side.filename().string()) == std::string::npos) return {};
  return {side};
}

void check_replaceable(const Path& output, bool force) {
  if (!is_directory(output)) return;
  if (lies_within(".", output)) {
    fail_usage("{} holds the current folder; -o names the output itself, not a folder to put it in", output.string());
  }
  if (force || is_empty(output) || coreml::is_own_package(output)) return;
  if (!is_regular_file(output / seal_name)) {
    fail_usage("{} is a folder that graphmill did not write; choose another -o, or give --force to replace it",
               output.string());
  }
  check_unedited(output);
}

void seal(const Path& output, const std::map<Path, std::string>& hashes) {
  // Apple's tools expect no other files in a package.
  if (!is_directory(output) || coreml::is_own_package(output) || exists(output / seal_name)) return;
  Json entries = Json::object();
  for (const Path& file : sealed_files(output))
    entries.set(key_of(file, output), hashes.contains(file) ? hashes.at(file) : hash_of_file(file));
  write_file(output / seal_name, entries.dump());
}

}  // namespace graphmill
