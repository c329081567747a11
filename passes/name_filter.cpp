#include "passes/name_filter.h"

#include <re2/re2.h>

#include "ir/module_paths.h"
#include "support/text.h"

namespace graphmill {

std::function<bool(std::string_view)> name_filter(const Settings& options, std::string_view option) {
  const std::string& text = options.text(option);
  if (text.empty()) return [](std::string_view) { return false; };
  const auto pattern = std::make_shared<const RE2>(text, RE2::Quiet);
  if (!pattern->ok())
    fail_usage("{} {} is no regular expression: {}", option, quote(text), printable(pattern->error()));
  return [pattern](std::string_view name) {
    return goes_by(name, [&](std::string_view each) { return RE2::FullMatch(each, *pattern); });
  };
}

}  // namespace graphmill
