#pragma once

#include "ir/text/parser.h"
#include "ir/text/printer.h"
#include "ops/table.h"
#include "unit/testing.h"

namespace graphmill {

inline Program program_from(std::string_view text) { return parse_program({text, "test", ops::builtin_table()}); }

/// The names of the ops, in order and with those of nested blocks.
inline std::string op_names(const Program& program) {
  Texts names;
  program.body().walk([&](const Op& op) { names.push_back(op.name()); });
  return fmt::format("{}", fmt::join(names, " "));
}

}  // namespace graphmill
