#pragma once

#include "ir/rewriter.h"

namespace graphmill::lowering {

/// The axes that the bounds of a `slice_by_index` are for.
Ints sliced_axes(const Op& op);
bool has_constant_bounds(const Op& op);

/// A slice whose bounds are computed at run time, with bounds for all the axes in their order.
Exprs slice_every_axis(Rewriter& op);
/// Slices one axis at a time. Along `axes`, of which one element or none is left, it gathers instead.
Exprs slice_by_gathers(Rewriter& op, const Ints& axes);
/// Slices one axis at a time. Along `axes`, which it takes backwards, it reverses the data and goes forwards.
Exprs slice_reversed(Rewriter& op, const Ints& axes);

}  // namespace graphmill::lowering
