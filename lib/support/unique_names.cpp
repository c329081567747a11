#include "support/unique_names.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/text.h"

namespace graphmill {

std::string UniqueNames::claim(const std::string& wanted) {
  std::string name = wanted;
  while (!clashes_.try_emplace(name).second) name = fmt::format("{}_{}", wanted, ++clashes_[wanted]);
  return name;
}

std::string to_identifier(std::string_view name, std::string_view prefix) {
  const auto is_foreign = [](char c) { return (c < '0' || c > '9') && !is_identifier({&c, 1}); };
  std::string result(name);
  std::ranges::replace_if(result, is_foreign, '_');
  return is_identifier(result) ? result : std::string(prefix) + result;
}

}  // namespace graphmill
