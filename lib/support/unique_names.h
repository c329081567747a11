#pragma once

#include <string>
#include <string_view>
#include "support/hash_map.h"

namespace graphmill {

/// Hands out names, each once.
class UniqueNames {
 public:
  /// `wanted`, or else the first free one of `wanted_1`, `wanted_2`, ...
  std::string claim(const std::string& wanted);
  bool is_taken(const std::string& name) const { return clashes_.contains(name); }

 private:
  HashMap<std::string, std::size_t> clashes_;
};

/// `name` with `_` for each character that an identifier cannot hold, and `prefix` first if it could not start one.
std::string to_identifier(std::string_view name, std::string_view prefix);

}  // namespace graphmill
