#pragma once

#include "apps/graphmill/commands/command.h"
#include "convert/convert.h"

namespace graphmill {

/// The arguments that fill a request, the model first, with every registered flag.
Command::Arguments request_arguments(const Registry& registry, Request& request);

}  // namespace graphmill
