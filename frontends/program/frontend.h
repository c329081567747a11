#pragma once

#include "convert/frontend.h"

namespace graphmill {

/// Reads an .mlpackage. It follows Apple's definitions of the ops, and so is a check of our own writer.
Frontend program_frontend();

}  // namespace graphmill
