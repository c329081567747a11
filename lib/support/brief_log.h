#pragma once

#include <string>
#include <vector>

#include "support/log.h"

namespace graphmill {

/// Logs messages of one kind. Of many, the first stands for the rest, which only a verbose log shows.
inline void log_briefly(const std::vector<std::string>& messages, const Log& log, Log::Level level = Log::Level::Info) {
  constexpr std::size_t most_shown = 4;
  if (messages.size() > most_shown)
    log.write(level, fmt::format("{} (and {} more such; -v lists them)", messages[0], messages.size() - 1));
  for (const std::string& message : messages)
    log.write(messages.size() > most_shown ? Log::Level::Detail : level, message);
}

}  // namespace graphmill
