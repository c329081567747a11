#pragma once

#include "apps/graphmill/commands/command.h"
#include "convert/convert.h"

namespace graphmill {

/// The argument that puts a flag's value into `given`.
Command::Argument flag_argument(const Setting& flag, Attributes& given);

/// The arguments that fill a request, the model first, with every registered flag.
Command::Arguments request_arguments(const Registry& registry, Request& request);

}  // namespace graphmill
