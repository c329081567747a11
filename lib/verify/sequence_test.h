#pragma once

#include "pipeline/settings.h"
#include "support/progress.h"
#include "verify/findings.h"

namespace graphmill {

/// A function of a source, and the same as it was converted.
struct FunctionPair {
  const Program* source;
  const Program* converted;
};

/// Whether the converted function holds in states what its source passes as a growing cache.
bool holds_kv_cache(const FunctionPair& pair);

/// Calls the functions several times in turn, as an app would. The source is handed its own cache or states each time,
/// and the converted functions share theirs. `flags` are those of `verification_flags`, of which `--data` and `--gate`
/// count only if it `takes_data`.
Verification test_sequence(const std::vector<FunctionPair>& functions, const Settings& flags, bool takes_data,
                           const Progress& progress);

}  // namespace graphmill
