#pragma once

#include "ir/rewriter.h"

// Ops that take a shape or make a tensor of one.
namespace graphmill::lowering {

/// Whether a `reshape` may take the size of this axis from its data.
bool may_copy_size(const Op& op, int64_t axis);
/// The `shape` operand of a `reshape`, with each size that it copies from the data spelled out.
Expr explicit_shape(Rewriter& op);
/// A `reshape` without `copy_zeros`.
Exprs reshape_to_explicit_shape(Rewriter& op);

bool has_scalar_operands(const Op& op);
/// A `range_1d` whose operands have one element each, as one of scalars.
Exprs range_of_scalars(Rewriter& op);
/// A random scalar is the element of a random vector.
Exprs random_scalar_by_vector(Rewriter& op);
/// The same op, with an operand of one element as a scalar.
Exprs with_scalar_operand(Rewriter& op, std::string_view operand);

}  // namespace graphmill::lowering
