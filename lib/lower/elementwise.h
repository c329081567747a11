#pragma once

#include "ir/rewriter.h"

namespace graphmill::lowering {

/// `mod` from `trunc_mod`. Its decomposition is shorter, but loses the digits of a float, and the range of an integer
/// whose divisor is not known.
Exprs mod_by_trunc_mod(Rewriter& op);
/// `prelu` as `leaky_relu`, `maximum` or `select`: the first that its slopes allow.
Exprs prelu_by_slopes(Rewriter& op);
/// `is_inf` that stays right when its type is narrowed, since it names no largest finite value.
Exprs is_inf_by_comparison(Rewriter& op);
/// A `bitcast` from one integer type to another is a `cast`.
Exprs integer_bitcast_as_cast(Rewriter& op);

/// Whether every element of a `pow`'s base is the constant 2.
bool raises_two(const Op& op);
/// Gives such a `pow` a single float for its base.
Exprs power_of_single_two(Rewriter& op);

/// Whether a `select` has a larger shape than its two choices give.
bool is_broadcast_by_condition(const Op& op);
/// Broadcasts one of the choices of such a `select` first.
Exprs broadcast_choice(Rewriter& op);

}  // namespace graphmill::lowering
