#pragma once

#include "convert/backend.h"

namespace graphmill {

Backend mil_backend();

}  // namespace graphmill
