#pragma once

#include "batch/job.h"
#include "formats/json/node.h"

namespace graphmill::batch {

/// One entry of a manifest's "jobs", over the defaults.
struct Entry {
  std::optional<JsonNode> find(std::string_view key) const;

  JsonNode node;
  std::optional<JsonNode> defaults;
};

Texts entry_keys(const Registry& registry);

/// The entry's jobs, each checked: one for each model and backend. `folder` is the manifest's.
std::vector<Job> read_entry(const Entry& entry, const Path& folder, const Registry& registry);

}  // namespace graphmill::batch
