#pragma once

#include <cstdint>
#include <string>
#include <string_view>

/// Protobuf's framing, for messages whose large fields must not pass through the generated code.
namespace graphmill::wire {

enum class Kind : std::uint8_t { Varint = 0, Fixed64 = 1, Bytes = 2, Fixed32 = 5 };

inline std::string varint(std::uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
  return bytes + static_cast<char>(value);
}

/// What comes before the `length` bytes of a string or a nested message.
inline std::string field_header(std::uint64_t number, std::uint64_t length) {
  return varint(number << 3 | static_cast<std::uint64_t>(Kind::Bytes)) + varint(length);
}

inline std::string field(std::uint64_t number, std::string_view bytes) {
  return field_header(number, bytes.size()).append(bytes);
}

}  // namespace graphmill::wire
