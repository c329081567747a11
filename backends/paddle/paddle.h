#pragma once

#include "convert/backend.h"

namespace graphmill {

Backend paddle_backend();

}  // namespace graphmill
