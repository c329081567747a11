#include "batch/manifest.h"

#include "batch/clashes.h"
#include "batch/entry.h"
#include "batch/variables.h"

namespace graphmill::batch {

Manifest Manifest::read(const Path& path, const Registry& registry, const std::vector<Path>& reports) {
  constexpr int known_version = 1;
  const JsonNode root = with_variables(JsonNode::read(path, ExitStatus::BadUsage));
  if (const auto version = root.find("version"); version && version->integer() != known_version) {
    version->fail("this version of manifests needs a newer graphmill");
  }
  root.check_keys({"version", "variables", "defaults", "jobs"});
  const Texts keys = entry_keys(registry);
  const std::optional<JsonNode> defaults = root.find("defaults");
  if (defaults) defaults->check_keys(keys);

  Manifest manifest{canonical(absolute(path).parent_path())};
  std::vector<JsonNode> entries;
  for (const JsonNode& node : root["jobs"].items()) {
    node.check_keys(keys);
    manifest.jobs = joined(std::move(manifest.jobs), read_entry({node, defaults}, manifest.folder, registry));
    entries.resize(manifest.jobs.size(), node);
  }
  check_clashes(manifest.jobs, entries, path, reports);
  return manifest;
}

}  // namespace graphmill::batch
