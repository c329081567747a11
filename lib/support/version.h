#pragma once

#include <string_view>

namespace graphmill {

std::string_view version();

}  // namespace graphmill
