#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace graphmill::coreml {

/// The oldest system that a package runs on. Its number is the package's specification version.
enum class Target : std::uint8_t { IOS15 = 6, IOS16, IOS17, IOS18, IOS26 };

/// "iOS17" or "macOS14", in any letter case. Any other name is wrong usage.
Target parse_target(std::string_view name);
/// "iOS17"
std::string_view format_as(Target target);
/// "CoreML7"
std::string opset_name(Target target);

}  // namespace graphmill::coreml
