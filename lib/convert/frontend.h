#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "import/input_shapes.h"
#include "pipeline/recipe.h"
#include "support/file.h"

namespace graphmill {

struct Frontend {
  std::string name;
  std::string description;
  /// Whether a model is of this format. `head` is the start of the file, and is empty for a folder. If no frontend
  /// says so, the model goes to the first one registered, which says what is wrong with it.
  std::function<bool(const Path& model, std::string_view head)> recognises;
  /// Adds all inputs through `shapes` before it builds an op. It leaves dead values, since `--output` may name one.
  std::function<Program(const Path& model, InputShapes& shapes, const Context&)> load;
  /// The stage `frontend_<name>`.
  Recipe::Passes passes;
};

}  // namespace graphmill
