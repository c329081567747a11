#pragma once

#include "frontends/pytorch/node.h"

namespace graphmill::from_pytorch {

// Each of these reads its arguments from the node, for an op that takes the view or one that scatters into it.
View slice_view(Node& node);
View select_view(Node& node);
View diagonal_view(int64_t rank, int64_t offset, int64_t first_axis, int64_t second_axis);

/// `x` with `values` at the positions along `axis` that the vector `indices` gives. `mode` is that of `scatter_nd`.
Expr placed(const Expr& x, int64_t axis, const Expr& indices, const Expr& values, std::string_view mode = "update");

}  // namespace graphmill::from_pytorch
