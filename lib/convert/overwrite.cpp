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

bool lies_within(const Path& path, const Path& folder) {
  std::error_code ignored;
  const Path real_folder = weakly_canonical(absolute(folder), ignored);
  const Path way = weakly_canonical(absolute(path), ignored).lexically_relative(real_folder);
  return !way.empty() && *way.begin() != "..";
}

void check_replaceable(const Path& output, const std::vector<Path>& inputs, bool force) {
  for (const Path& input : inputs) {
    std::error_code ignored;
    if (equivalent(input, output, ignored)) {
      if (!force) fail_usage("{} is an input; choose another -o, or give --force to replace it", output.string());
    } else if (is_directory(output) &&
               (lies_within(input, output) || lies_within(absolute(input).parent_path(), output))) {
      fail_usage("{} holds the input {}; -o names the output itself, not a folder to put it in", output.string(),
                 input.string());
    }
  }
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

void seal(const Path& output) {
  if (!is_directory(output) || coreml::is_own_package(output)) return;  // Apple's tools expect no other files there
  Json hashes = Json::object();
  for (const Path& file : sealed_files(output)) hashes.set(key_of(file, output), hash_of_file(file));
  write_file(output / seal_name, hashes.dump());
}

}  // namespace graphmill
