#pragma once

#include <functional>
#include <string>
#include <vector>

#include "lower/objection.h"
#include "pipeline/settings.h"
#include "rewrite/pattern.h"
#include "support/file.h"
#include "support/log.h"
#include "support/progress.h"

namespace graphmill {

class Calibration;
struct Written;

/// What passes and backends know of the conversion that they are part of.
struct Context {
  const OpTable& ops;
  const Log& log;
  /// Every registered flag, by its name without the dashes: `precision`, `target`.
  const Settings& flags;
  /// Why the backend cannot write an op as it stands; empty if it can. A pass that runs after `legalise` asks it about
  /// what it builds.
  std::function<Objection(const Op&)> objection = [](const Op&) { return Objection(); };
  bool is_after_legalise = false;
  /// Only for a frontend that takes a Context in place of an ImportContext, which has the same.
  std::function<void(const Path&)> note_side_file = [](const Path&) {};
  /// The names of the inputs and outputs of all the model's functions. A flag may name one that this function lacks.
  Texts model_ports;
  /// A backend whose files have other names, types or sizes than the model that it was given tells the report so.
  std::function<void(const Written&)> note_written = [](const Written&) {};
  /// The user's data, and what passes have learned from it. Null if there is neither.
  Calibration* calibration = nullptr;
  /// The bytes on disk of a legal program, found by writing it. Empty where a function is not written alone.
  std::function<std::uint64_t(const Program&)> written_size;
  Progress progress;

  Context with_log(const Log& other) const {
    return {ops,         other,        flags,       objection,    is_after_legalise, note_side_file,
            model_ports, note_written, calibration, written_size, progress};
  }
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

/// An error that other flags would avoid, at no cost to the result. A conversion starts again with them if it can.
class Retry : public Error {
 public:
  Retry(const std::string& message, Attributes flags, std::string note)
      : Error(message), flags(std::move(flags)), note(std::move(note)) {}

  Attributes flags;
  std::string note;  // for the log of the second run
};

/// `attempt`, which after `legalise` also declines if the backend objects to an op that was built.
Resume attempt_legally(Rewriter& rewriter, const Context& context, const std::function<Exprs()>& build);
/// `apply_everywhere`, with the same care.
bool apply_legally(Program& program, const Context& context, const std::vector<Rewrite>& rewrites);

/// A pass that is nothing but `apply_legally`.
Pass rewrite(std::string name, std::string description, std::vector<Rewrite> rewrites);

}  // namespace graphmill
