#pragma once

#include "ir/program.h"

namespace graphmill {

/// Checks that every value is defined before its uses, that the use lists are whole, and that each op fits its
/// definition and has the types that it implies.
void check_program(const Program& program);

}  // namespace graphmill
