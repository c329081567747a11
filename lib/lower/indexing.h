#pragma once

#include "ir/rewriter.h"

// Gathers and scatters.
namespace graphmill::lowering {

/// Adds the size of the axis to each negative index. Objects to a constant one that is out of range.
Exprs count_indices_from_front(Rewriter& op);
/// A `gather` at a scalar index, as one at a vector of one index.
Exprs gather_by_vector(Rewriter& op);
/// A `gather_along_axis` or a `scatter_along_axis` on the flattened data, where there are no other axes.
Exprs flatten_along_axis(Rewriter& op);
/// A `scatter_nd` to a single place, as one to a list of one place.
Exprs scatter_nd_to_list_of_places(Rewriter& op);
/// A `scatter_nd` as a `scatter_along_axis` of the rows of a matrix, in which the axes that are indexed are flattened.
Exprs scatter_nd_as_rows(Rewriter& op);
/// A `topk` whose `k` is computed at run time, from the indices that sort its axis.
Exprs topk_from_order(Rewriter& op, const Expr& order);

}  // namespace graphmill::lowering
