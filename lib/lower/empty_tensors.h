#pragma once

#include "ir/rewriter.h"

// For targets that have no empty tensors, or whose ops refuse them. The ops that make one are left alone, and die once
// nothing reads it.
namespace graphmill::lowering {

/// Whether it is known to have no elements. An absent operand is not.
bool is_empty(const Value* value);
bool has_empty_data(const Op& op);

/// An op whose only result is empty, and of a fixed shape, is a constant.
Exprs empty_result_as_constant(Rewriter& op);
/// For an op that `has_empty_data`: its result without those operands, where that is not empty itself.
Exprs drop_empty_data(Rewriter& op);

/// An empty tensor of a fixed shape is a constant. Whether that is all that keeps the op from being folded.
bool is_constant_by_emptiness(const Op& op);
/// Puts constants in place of such an op's empty results or operands.
Exprs empty_tensors_as_constants(Rewriter& op);

/// Whether it is the maximum or minimum of an empty tensor, over axes that are computed at run time.
bool is_extreme_of_empty(const Op& op);
/// Whatever the axes turn out to be, each element is the extreme of the whole, and a sum has the right shape.
Exprs broadcast_extreme_of_empty(Rewriter& op);

/// Adds an infinity along each axis that may be empty, before the maximum or the minimum of floats is taken over it.
/// `inputs_may_be_empty`: that holds for the sizes that follow from the inputs' too, and not only from the data.
bool pad_empty_extremes(Program& program, bool inputs_may_be_empty);

}  // namespace graphmill::lowering
