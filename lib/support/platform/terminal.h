#pragma once

#include <cstdio>

namespace graphmill::platform {

/// Whether the stream goes to a terminal that understands escape sequences.
bool is_terminal(std::FILE* stream);
/// Whether it is such a terminal, and NO_COLOR is not set.
bool takes_colour(std::FILE* stream);
int terminal_width(std::FILE* stream);

}  // namespace graphmill::platform
