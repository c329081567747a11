#pragma once

#include <functional>
#include <initializer_list>

#include "eval/stored.h"
#include "ir/op_def.h"

// The kinds of op and value that matter to precision.
namespace graphmill::precision {

bool is_any_of(const Op& op, std::initializer_list<std::reference_wrapper<const OpDef>> defs);

/// A convolution, a recurrence, or a product with stored weights.
bool is_layer(const Op& op);

/// Whether it only moves or compares its operands, and so rounds nothing in any type.
bool never_rounds(const Op& op);

/// Whether it reads a value in whichever type that has: a cast, or a question about the shape.
bool takes_any_type(const Op& op);

/// Whether an operand has the type that its op computes in. Scales and coordinates have a type of their own.
bool sets_precision(const Op& op, std::size_t operand);

/// Whether it is exp(x - max(x)), which is at most 1.
bool is_shifted_exponential(const Op& op);

/// The operands that hold floats, or lists of them.
Values float_operands(const Op& op);

}  // namespace graphmill::precision
