#pragma once

#include "frontends/pytorch/node.h"

namespace graphmill::from_pytorch {

/// `F.linear`, whose weight may be a vector and whose bias may be of any shape that broadcasts, or absent.
Expr dense(const Expr& x, const Expr& weight, const Expr& bias);

}  // namespace graphmill::from_pytorch
