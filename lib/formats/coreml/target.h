#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace graphmill::coreml {

/// The oldest system that a model runs on. Its number is the model's specification version.
enum class Target : std::uint8_t { IOS13 = 4, IOS14, IOS15, IOS16, IOS17, IOS18, IOS26 };

/// Whether it is a target of neural networks. The later ones are those of ML Programs.
inline bool is_network(Target target) { return target < Target::IOS15; }

/// "iOS17" or "macOS14", in any letter case. Any other name is wrong usage.
Target parse_target(std::string_view name);
/// "iOS17"
std::string_view format_as(Target target);
/// "CoreML7"
std::string opset_name(Target target);

}  // namespace graphmill::coreml
