#pragma once

#include <string_view>

#include "ir/value.h"

// What the name of a weight says about it.
namespace graphmill {

/// Whether a person chose the name, and not an exporter.
inline bool is_chosen_name(std::string_view name) {
  const std::string_view stem = name.substr(0, name.find_last_not_of("0123456789_.") + 1);
  return !stem.empty() && stem != "val" && stem != "tmp" && name.find_first_of(":/#") == std::string_view::npos;
}

/// Whether it is a float weight that may have been learnt, and that has its name from the model's source.
inline bool is_parameter(const Value& value) {
  constexpr int64_t most_settings = 8;  // such as the scales of a resize
  return value.constant() && is_float(value.dtype()) && value.constant()->size() > most_settings &&
         is_chosen_name(value.weight_name);
}

}  // namespace graphmill
