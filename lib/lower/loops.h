#pragma once

#include "ir/rewriter.h"

namespace graphmill::lowering {

/// A `for_loop` with a constant number of iterations, up to `max_iterations`, as that many copies of its body.
Exprs unroll(Rewriter& op, int64_t max_iterations);
/// A `for_loop` that stacks scalars stacks vectors of one element in their place.
Exprs stack_vectors_for_scalars(Rewriter& op);
/// A `while_loop` as a `for_loop` without a limit. That decomposes to a `while_loop` again, so it had better be legal.
Exprs while_as_for(Rewriter& op);

}  // namespace graphmill::lowering
