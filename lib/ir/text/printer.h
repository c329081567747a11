#pragma once

#include <functional>
#include <string>

#include "ir/program.h"

namespace graphmill {

/// The text form (docs/reference/mil-text.md). A large constant is written as a key, and given to `store`, if there is
/// one.
std::string print_program(const Program& program,
                          const std::function<void(const std::string& key, const Constant&)>& store = {});

/// `(x, axes?, keep_dims=false)`
std::string signature_of(const OpDef& def);

}  // namespace graphmill
