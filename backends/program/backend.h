#pragma once

#include "convert/backend.h"

namespace graphmill {

/// Core ML's ML Program, as an .mlpackage.
Backend program_backend();

}  // namespace graphmill
