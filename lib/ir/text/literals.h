#pragma once

#include <functional>

#include "ir/attribute.h"
#include "ir/text/lexer.h"
#include "ir/type.h"

// Reads back what the `format_as` of types and attributes writes.
namespace graphmill {

/// A size that is an expression is read as unknown; `symbol` gives the meaning of one that is a name.
Type parse_type(Lexer& lexer, const std::function<Dim(const std::string&)>& symbol);
/// `fp32[2, 3]`
Type parse_fixed_type(Lexer& lexer);

/// `[1.0, 2.0, ...]` in row-major order. A single element stands for them all.
Tensor parse_elements(Lexer& lexer, const Type& type);

/// `true`, `1`, `0.5`, `"text"`, a list of numbers or strings, or a tensor: `fp32[2] [1.0, 2.0]`.
Attribute parse_literal(Lexer& lexer);

}  // namespace graphmill
