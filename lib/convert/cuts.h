#pragma once

#include "ir/model.h"

namespace graphmill {

/// A function's ops in order, but for those that expand weights, which go wherever the weights are read.
std::vector<const Op*> schedule_of(const Program& function);

/// What an op reads from outside itself.
Values read_by(const Op& op);

/// For each chunk but the first, where it starts in the schedule of each function.
std::vector<Ints> choose_cuts(const Model& model, int64_t most_bytes);

}  // namespace graphmill
