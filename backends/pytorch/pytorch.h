#pragma once

#include "convert/backend.h"

namespace graphmill {

Backend pytorch_backend();

}  // namespace graphmill
