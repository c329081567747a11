#pragma once

#include <cstdint>
#include <string>

#include "support/file.h"

// This machine and this process.
namespace graphmill::platform {

std::string host_name();
std::int64_t physical_memory();
int process_id();
Path own_executable();

/// Settles the limits and signals that a process inherits. It is for `main`: a library leaves them to its host.
void prepare_process();

}  // namespace graphmill::platform
