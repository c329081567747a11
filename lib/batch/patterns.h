#pragma once

#include "convert/backend.h"
#include "support/wildcards.h"

namespace graphmill::batch {

using graphmill::matching_paths;  // as released

/// A pattern for an output, with {name}, {folder}, {to} and {ext} filled in.
std::string filled_in(std::string_view pattern, const Path& model, const Backend& backend);

}  // namespace graphmill::batch
