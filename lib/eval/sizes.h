#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "ir/program.h"

namespace graphmill {

/// A size for each of the symbols of a program's inputs.
using Sizes = std::map<std::string, int64_t>;

bool allows(const Symbol& symbol, int64_t size);
int64_t nearest_allowed(const Symbol& symbol, int64_t size);

/// Unknown if it depends on a symbol that has no size.
Dim evaluated(const Dim& dim, const Sizes& sizes);

/// Roughly what a run at these sizes takes.
struct Work {
  double operations = 0;
  double largest_value = 0;  // in elements
};
Work work_of(const Program& program, const Sizes& sizes);

/// Sizes near `wanted` at which the shapes of all ops agree. Files seldom say that a mask is as long as the past and
/// the sequence together, or that an image must divide by 32, so this searches, by type inference alone. `symbols`
/// are those of the inputs, perhaps with narrower limits. One that `wanted` leaves out starts at 1.
std::optional<Sizes> runnable_sizes(const Program& program, const std::vector<Symbol>& symbols, const Sizes& wanted);

}  // namespace graphmill
