#include "formats/coreml/target.h"

#include <array>
#include <vector>

#include "support/error.h"
#include "support/text.h"

namespace graphmill::coreml {
namespace {

constexpr int oldest = static_cast<int>(Target::IOS13);
constexpr std::array<std::string_view, 14> names{"iOS13",   "iOS14",   "iOS15",      "iOS16",   "iOS17",
                                                 "iOS18",   "iOS26",   "macOS10.15", "macOS11", "macOS12",
                                                 "macOS13", "macOS14", "macOS15",    "macOS26"};

}  // namespace

Target parse_target(std::string_view name) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (lower_case(name) == lower_case(names[i])) return static_cast<Target>(oldest + i % (names.size() / 2));
  }
  const std::size_t digits = std::min(name.find_first_of("0123456789"), name.size());
  if (parse_integer(name.substr(digits)) > 15)  // the nearest spelling would be an older system
    fail_usage("unknown target {}; after iOS18 and macOS15 come iOS26 and macOS26, which are the newest", quote(name));
  fail_usage("{}", unknown_name("target", name, std::vector<std::string>(names.begin(), names.end())));
}

std::string_view format_as(Target target) { return names.at(static_cast<int>(target) - oldest); }

std::string opset_name(Target target) { return fmt::format("CoreML{}", static_cast<int>(target) - 1); }

}  // namespace graphmill::coreml
