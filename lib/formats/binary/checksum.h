#pragma once

#include <cstdint>
#include <string_view>

namespace graphmill {

/// CRC-32C as TensorFlow's files store it: rotated and offset, since the bytes may hold checksums themselves.
std::uint32_t masked_crc32c(std::string_view bytes);

}  // namespace graphmill
