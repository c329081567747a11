#pragma once

#include <string>
#include <string_view>

#include "support/file.h"

namespace graphmill {

/// Text as an editor saved it (a byte-order mark, UTF-16, CRLF), as UTF-8 with `\n` between lines. Other encodings
/// cannot be told apart, and are refused with the line.
std::string decode_text(std::string_view bytes);

std::string read_text_file(const Path& path);

}  // namespace graphmill
