#pragma once

#include "ir/model.h"

namespace graphmill {

/// Checks that every value is defined before its uses, that the use lists are whole, and that each op fits its
/// definition and has the types that it implies.
void check_program(const Program& program);

/// Checks that functions have names of their own, that each typed port is an input or an output, and that a state has
/// one type wherever it appears.
void check_ports(ModelView model);

}  // namespace graphmill
