#pragma once

#include <functional>
#include <string>
#include <vector>

#include "lower/legalise.h"
#include "pipeline/recipe.h"
#include "support/file.h"

namespace graphmill {

struct Backend {
  std::string name;
  std::string description;
  /// The ending of `-o` that picks it, and of the output's default name.
  std::string extension;
  /// Flags of `convert` that are its own. Backends may declare the same one.
  std::vector<Setting> flags;
  /// Other defaults for flags: `precision` for one.
  Attributes flag_defaults;
  /// Those that depend on the model, asked for once it is loaded.
  std::function<Attributes(const Program&)> model_defaults;

  /// What it can write: it drives the `legalise` pass, and is checked again before `write`. Without it, any op with a
  /// definition. `target` and `keeps_opaque_ops` are filled in.
  std::function<Legality(const Context&)> legality;
  /// In place of the plain call of `legalise(program, legality)`, for a backend that has more to do around it.
  std::function<bool(Program&, const Legality&, const Settings& options, const Context&)> legalise;
  std::vector<Setting> legalise_options;

  /// The stage `backend_<name>`.
  Recipe::Passes passes = {"legalise", "add_fp16_cast"};
  /// Passes that no stage runs unless the user names them.
  Recipe::Passes skips;

  /// Writes a file or a folder at `output`, and any side files next to it, named after it. They are staged, and are
  /// moved into place only once this returns.
  std::function<void(const Program&, const Path& output, const Context&)> write;
};

}  // namespace graphmill
