#pragma once

#include <string>
#include <string_view>

#include "ir/program.h"

// How typed ports travel in a format that has only metadata for them: under keys such as `graphmill.image.NAME`.
namespace graphmill {

inline constexpr std::string_view image_key_prefix = "graphmill.image.";

bool is_port_key(std::string_view key);

/// The value under an image's key.
std::string format_as(const Image& image);

/// The program's metadata, with an entry for each typed port.
Metadata metadata_with_ports(const Program& program);

/// The way back: moves such entries from the metadata to the ports, and drops those that name no port.
void take_ports_from_metadata(Program& program);

}  // namespace graphmill
