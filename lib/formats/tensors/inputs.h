#pragma once

#include <vector>

#include "formats/tensors/named_tensor.h"
#include "ir/program.h"

namespace graphmill {

/// The tensors of a data set in the order and the types of a program's inputs. They are matched by name, or by
/// position if their names say nothing. Another element type is taken if no value changes beyond rounding, and a single
/// value fills a scalar or a vector of one alike.
Tensors match_inputs(const Program& program, const std::vector<NamedTensor>& given);

}  // namespace graphmill
