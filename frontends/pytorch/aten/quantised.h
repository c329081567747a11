#pragma once

#include "frontends/pytorch/node.h"

namespace graphmill::from_pytorch {

/// The nearest values on the grid.
Expr rounded_to(const Grid& grid, const Expr& x);

/// The grid of the result, if an op for plain tensors is given quantised ones. Refuses an op for which that is not
/// known to be the grid of its operand.
std::optional<Grid> grid_for_result(const Node& node, const Arguments& arguments);

/// What an object of packed parameters was pickled as, or the arguments that it was packed from.
const IValues& packed_state(const IValue& parameters);

}  // namespace graphmill::from_pytorch
