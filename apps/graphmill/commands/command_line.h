#pragma once

#include <vector>

#include "apps/graphmill/commands/command.h"

namespace graphmill {

/// Runs the command that the words name, and turns any error into a message and an exit status.
ExitStatus run_command_line(const std::vector<Command>& commands, int count, const char* const* words);

}  // namespace graphmill
