#include "support/version.h"

namespace graphmill {

std::string_view version() { return GRAPHMILL_VERSION; }

}  // namespace graphmill
