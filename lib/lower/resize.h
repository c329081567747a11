#pragma once

#include "ir/rewriter.h"

namespace graphmill::lowering {

/// A `resize` of some `axes`, with a scale or a size for every axis instead.
Exprs resize_every_axis(Rewriter& op);

}  // namespace graphmill::lowering
