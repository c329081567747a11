#pragma once

#include <string>

#include "rewrite/ranges.h"

namespace graphmill::to_coreml {

/// Whether it is an integer that int32 may not hold.
bool exceeds_int32(const Value& value, const Ranges& ranges);

/// The first place at which storing every integer in 32 bits could change a result. Empty if there is none.
std::string first_overflow(const Program& program, const Ranges& ranges);

}  // namespace graphmill::to_coreml
