#pragma once

#include <optional>

#include "ir/expr.h"

// The IR's ops take operands of one element type. These find it for frameworks that mix types.
namespace graphmill {

/// As for PyTorch's tensors: a float wins over an integer, and an integer over bool. Within one kind, it is the
/// narrowest type that holds both. Refuses uint64 with a signed integer, since no type does.
DType common_type(DType a, DType b);
/// That of the operands that are present, if there are any.
std::optional<DType> common_type(const Exprs& operands);

/// Each operand in their common type. An absent one stays absent.
Exprs promoted(const Exprs& operands);

}  // namespace graphmill
