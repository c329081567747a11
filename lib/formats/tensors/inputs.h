#pragma once

#include <vector>

#include "formats/tensors/named_tensor.h"
#include "ir/program.h"

namespace graphmill {

/// The tensors of a data set in the order and the types of a program's inputs. They are matched by name, or by
/// position if their names say nothing. Another element type is taken if no value changes beyond rounding, and a single
/// value fills a scalar or a vector of one alike, and a batch of 1 may be left out. A state that is not given holds
/// zeros, as it does at first.
Tensors match_inputs(const Program& program, const std::vector<NamedTensor>& given);

/// What the data set has for each input, or null.
std::vector<const Tensor*> find_inputs(const Program& program, const std::vector<NamedTensor>& given);

/// Whether the data set gives a value to this state of the program.
bool gives_state(const Program& program, const std::vector<NamedTensor>& given, const State& state);

}  // namespace graphmill
