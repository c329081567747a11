#pragma once

#include <functional>
#include <string>
#include <vector>

#include "lower/objection.h"
#include "pipeline/settings.h"
#include "rewrite/pattern.h"
#include "support/file.h"
#include "support/log.h"

namespace graphmill {

/// What frontends, passes and backends know of the conversion that they are part of.
struct Context {
  const OpTable& ops;
  const Log& log;
  /// Every registered flag, by its name without the dashes: `precision`, `target`.
  const Settings& flags;
  /// Why the backend cannot write an op as it stands; empty if it can. A pass that runs after `legalise` asks it about
  /// what it builds.
  std::function<Objection(const Op&)> objection = [](const Op&) { return Objection(); };
  bool is_after_legalise = false;
  /// A frontend tells of each file that it reads besides the model, so that no output replaces it and `batch` sees it
  /// change.
  std::function<void(const Path&)> note_side_file = [](const Path&) {};
};

struct Pass {
  std::string name;
  std::string description;
  std::vector<Setting> options;
  /// Returns whether it changed anything. If not, its stage runs it again only after another pass has.
  std::function<bool(Program&, const Settings& options, const Context&)> run;
  /// It changes results on purpose. Wherever it is listed, it runs with the user's rules, on the model as imported.
  bool is_edit = false;
};

/// `attempt`, which after `legalise` also declines if the backend objects to an op that was built.
Resume attempt_legally(Rewriter& rewriter, const Context& context, const std::function<Exprs()>& build);
/// `apply_everywhere`, with the same care.
bool apply_legally(Program& program, const Context& context, const std::vector<Rewrite>& rewrites);

/// A pass that is nothing but `apply_legally`.
Pass rewrite(std::string name, std::string description, std::vector<Rewrite> rewrites);

}  // namespace graphmill
