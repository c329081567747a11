#pragma once

#include <cstdio>

#include "support/log.h"

namespace graphmill {

/// Logs to standard error. On a terminal it shows progress too, unless `least` is Warning.
Log standard_error(Log::Level least);

/// A bar on a `standard_error` log, which the next message replaces. It goes once all is done.
void show_progress(const Log& log, std::size_t done, std::size_t total, std::string_view activity);

/// Whether it is a terminal, and NO_COLOR is not set.
bool takes_colour(std::FILE* stream);

}  // namespace graphmill
