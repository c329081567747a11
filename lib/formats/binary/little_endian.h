#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "support/error.h"

namespace graphmill {

/// The unsigned number of `width` bytes at `offset`.
inline std::uint64_t read_little_endian(std::string_view bytes, std::uint64_t offset, int width) {
  require(offset <= bytes.size() && bytes.size() - offset >= static_cast<std::size_t>(width), "it is cut short");
  std::uint64_t number = 0;
  for (int i = width - 1; i >= 0; --i) number = number << 8 | static_cast<unsigned char>(bytes[offset + i]);
  return number;
}

inline std::string little_endian(std::uint64_t number, int width) {
  std::string bytes;
  for (int i = 0; i < width; ++i) bytes += static_cast<char>(number >> (8 * i));
  return bytes;
}

}  // namespace graphmill
