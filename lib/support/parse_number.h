#pragma once

#include <absl/strings/charconv.h>

#include <charconv>
#include <optional>
#include <string_view>

namespace graphmill {

/// The number that the whole of `text` spells, if it fits the type.
template <class Number>
std::optional<Number> parse_number(std::string_view text) {
  const char* first = std::to_address(text.begin());
  const char* last = std::to_address(text.end());
  Number number{};
  const auto [stop, error] = [&] {
    if constexpr (std::is_floating_point_v<Number>) {
      return absl::from_chars(first, last, number);  // macOS has the standard one only from version 26 on
    } else {
      return std::from_chars(first, last, number);
    }
  }();
  return error == std::errc() && stop == last ? std::optional(number) : std::nullopt;
}

}  // namespace graphmill
