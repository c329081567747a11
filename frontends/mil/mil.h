#pragma once

#include "convert/frontend.h"

namespace graphmill {

Frontend mil_frontend();

}  // namespace graphmill
