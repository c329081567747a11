#pragma once

#include "convert/frontend.h"

namespace graphmill {

Frontend json_frontend();

}  // namespace graphmill
