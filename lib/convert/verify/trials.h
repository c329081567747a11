#pragma once

#include <string>
#include <vector>

#include "convert/verify/counterpart.h"
#include "formats/data_set.h"

namespace graphmill {

/// Inputs for the source, and what it should give.
struct Trial {
  std::string description;
  Tensors inputs;
  Tensors expected;
};

/// Stops a loop that made-up inputs, or a wrong conversion, keep from ending.
Tensors run_within_limits(const Program& program, const Tensors& inputs);

/// Inputs at several sizes that both models allow, with the source's own results. Adds to `notes` what falls short.
std::vector<Trial> seeded_trials(const Program& source, const Counterpart& counterpart, std::uint64_t seed,
                                 Texts& notes);

/// What a data set says that the source's outputs are: all of them, or else nothing. One without names is taken only
/// if the source `has_own_outputs`.
Tensors expected_outputs(const Program& source, const DataSet& data, bool has_own_outputs);

}  // namespace graphmill
