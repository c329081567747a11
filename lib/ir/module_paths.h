#pragma once

#include <string>
#include <string_view>

// An op that is known to run in a module of its source is named after both: `layer1.0.conv1#conv2d_3`.
namespace graphmill {

inline std::string in_module(std::string_view module, const std::string& node) {
  return module.empty() ? node : std::string(module) + "#" + node;
}

/// Empty if the name has none.
inline std::string_view module_in(std::string_view name) {
  return name.substr(0, name.find('#') == std::string_view::npos ? 0 : name.find('#'));
}

/// Whether `matches` holds of the whole name, of its module or of its node.
bool goes_by(std::string_view name, const auto& matches) {
  const std::string_view module = module_in(name);
  return matches(name) || (!module.empty() && (matches(module) || matches(name.substr(module.size() + 1))));
}

}  // namespace graphmill
