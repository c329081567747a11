#pragma once

#include <functional>
#include <string>
#include <vector>

#include "pipeline/settings.h"
#include "rewrite/pattern.h"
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
  std::function<std::string(const Op&)> objection = [](const Op&) { return std::string(); };
};

struct Pass {
  std::string name;
  std::string description;
  std::vector<Setting> options;
  /// Returns whether it changed anything.
  std::function<bool(Program&, const Settings& options, const Context&)> run;
};

/// A pass that is nothing but rewrites.
Pass rewrite(std::string name, std::string description, std::vector<Rewrite> rewrites);

}  // namespace graphmill
