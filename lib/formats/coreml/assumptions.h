#pragma once

#include <iterator>
#include <string>

#include "ir/model.h"

// What a package takes for granted of its inputs, as entries of its metadata. They describe one conversion, and are
// only for people and apps to read.
namespace graphmill::coreml {

inline std::string assumption_key(const std::string& name) { return "graphmill.assumes." + name; }

inline bool is_assumption(const Metadata::value_type& entry) { return entry.first.starts_with(assumption_key("")); }

inline void forget_assumptions(Metadata& metadata) { std::erase_if(metadata, is_assumption); }

/// The model's metadata, with the assumptions and our other entries of all its functions.
inline Metadata metadata_with_assumptions(ModelView model) {
  Metadata metadata = model.metadata();
  const auto is_ours = [](const Metadata::value_type& entry) { return entry.first.starts_with("graphmill."); };
  for (const Program& function : model)
    std::ranges::copy_if(function.metadata, std::inserter(metadata, metadata.end()), is_ours);
  return metadata;
}

}  // namespace graphmill::coreml
