#pragma once

#include "verify/trials.h"

namespace graphmill {

/// One call's worth of the data that a user gave.
struct Sample {
  std::string description;
  DataSet data;    // as in the file, less the rest of its batch
  Tensors inputs;  // in the source's order and types
};

/// The samples that some words of `--data` or `--calibrate` name, for the source of `mapping`. Refuses any that the
/// converted program could not be given.
std::vector<Sample> read_samples(const Texts& words, const Program& source, const PortMapping& mapping);

/// The same, as inputs of `converted`.
std::vector<Tensors> read_calibration_inputs(const Texts& words, const Program& source, const Program& converted);

}  // namespace graphmill
