#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "import/input_shapes.h"
#include "ir/model.h"
#include "pipeline/recipe.h"
#include "support/file.h"

namespace graphmill {

/// What a frontend knows of the command that it reads for.
struct ImportContext {
  const OpTable& ops;
  const Log& log;
  /// Every registered flag, by its name without the dashes.
  const Settings& flags;
  /// Tell it of each file that is read besides the model, so that no output replaces it and `batch` sees it change.
  std::function<void(const Path&)> note_side_file = [](const Path&) {};
  /// In a format with named functions, ask it of each, the default one first, and leave out those that it declines.
  std::function<bool(const std::string& function)> wants = [](const std::string&) { return true; };

  /// For frontends that take the Context of passes, as released.
  operator Context() const { return {.ops = ops, .log = log, .flags = flags, .note_side_file = note_side_file}; }
};

struct Frontend {
  std::string name;
  std::string description;
  /// Whether a model is of this format. `head` is the start of the file, and is empty for a folder. If no frontend
  /// says so, the model goes to the first one registered, which says what is wrong with it.
  std::function<bool(const Path& model, std::string_view head)> recognises;
  /// Adds all inputs through `shapes` before it builds an op. It leaves dead values, since `--output` may name one.
  /// A lone Program will do for the Model.
  std::function<Model(const Path& model, InputShapes& shapes, const ImportContext&)> load;
  /// The stage `frontend_<name>`.
  Recipe::Passes passes;
  /// Its own flags, which every command that reads a model takes.
  std::vector<Setting> flags;
  /// For a Core ML model, the version of the specification that it follows.
  std::function<int64_t(const Path& model)> specification_version;
};

}  // namespace graphmill
