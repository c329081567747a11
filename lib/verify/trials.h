#pragma once

#include <string>
#include <vector>

#include "formats/tensors/data_set.h"
#include "verify/port_mapping.h"

namespace graphmill {

/// Inputs for the source, and what it should give.
struct Trial {
  std::string description;
  Tensors inputs;
  Tensors expected;
};

/// Stops a loop that made-up inputs, or a wrong conversion, keep from ending.
RunOptions run_limits();
Tensors run_within_limits(const Program& program, const Tensors& inputs);

/// Inputs at several sizes that both models allow, with the source's own results. Adds to `notes` what falls short.
std::vector<Trial> seeded_trials(const Program& source, const PortMapping& mapping, std::uint64_t seed, Texts& notes);

/// What a data set says that the source's outputs are: all of them, or else nothing. One without names is taken only
/// if the source `has_own_outputs`.
Tensors expected_outputs(const Program& source, const DataSet& data, bool has_own_outputs);

}  // namespace graphmill
