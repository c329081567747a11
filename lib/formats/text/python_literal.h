#pragma once

#include <string>
#include <string_view>

namespace graphmill {

/// What Python prints for lists, tuples and dictionaries of strings and numbers, respelled as JSON. JSON stays as it
/// is.
std::string python_literal_as_json(std::string_view text);

}  // namespace graphmill
