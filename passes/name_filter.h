#pragma once

#include <functional>
#include <string_view>

#include "pipeline/settings.h"

namespace graphmill {

/// Whether a whole name matches the regular expression (RE2) that an option holds. An empty one matches nothing, and a
/// malformed one is a usage error.
std::function<bool(std::string_view name)> name_filter(const Settings& options, std::string_view option);

}  // namespace graphmill
