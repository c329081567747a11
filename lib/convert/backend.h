#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/model.h"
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
  /// Those that depend on the model, asked of each function once it is loaded.
  std::function<Attributes(const Program&)> model_defaults;

  /// What it can write: it drives the `legalise` pass, and is checked again before `write`. Without it, any op with a
  /// definition. `target` and `keeps_opaque_ops` are filled in.
  std::function<Legality(const Context&)> legality;
  /// In place of the plain call of `legalise(program, legality)`. Prefer the two lists below, whose steps users can
  /// see.
  std::function<bool(Program&, const Legality&, const Settings& options, const Context&)> legalise;
  /// The backend's own passes around that call. They run with it as the group `legalise`, and share its options.
  std::vector<Pass> before_legalise;
  std::vector<Pass> after_legalise;
  std::vector<Setting> legalise_options;

  /// The stage `backend_<name>`.
  Recipe::Passes passes = {"legalise", "add_fp16_cast"};
  /// Passes that no stage runs unless the user names them.
  Recipe::Passes skips;

  /// Writes a file or a folder at `output`, and any side files next to it, named after it. They are staged, and are
  /// moved into place only once this returns.
  std::function<void(const Program&, const Path& output, const Context&)> write;
  /// The same, for a format that has named functions and typed ports. Without it, `write` gets the default function
  /// alone, with its ports in its metadata.
  std::function<void(ModelView, const Path& output, const Context&)> write_model;
  /// Why `write_model` cannot have named functions under these flags, if that is so.
  std::function<Objection(const Context&)> objection_to_functions;
  /// The side files that belong to an existing output, which go when it is replaced by one that has none.
  std::function<std::vector<Path>(const Path& output)> side_files;
  /// Whether `write` takes states as they are, and not as plain inputs and outputs.
  bool keeps_states = false;
  /// Passes that change the outputs as its flags ask. They run after the user's rules, so verification expects that.
  std::vector<Pass> edits;
};

}  // namespace graphmill
