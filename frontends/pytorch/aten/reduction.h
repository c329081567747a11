#pragma once

#include "frontends/pytorch/node.h"

namespace graphmill::from_pytorch {

/// The norm of any order over `axes`.
Expr vector_norm(const Expr& x, double order, const Ints& axes, bool keep_dims = true);

}  // namespace graphmill::from_pytorch
