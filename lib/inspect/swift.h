#pragma once

#include "ir/model.h"

namespace graphmill {

/// A Swift class that loads a Core ML model and calls it: through Vision if it takes one image, in a loop over tokens
/// if it holds a cache, and otherwise with a method for each function. `name` is that of its file.
std::string swift_for(ModelView model, const std::string& name);

}  // namespace graphmill
