#pragma once

#include <string_view>

#include "frontends/pytorch/values/ivalue.h"

// TorchScript's source: the small part of Python that its printer writes.
namespace graphmill::from_pytorch {

/// An expression or a statement. Each kind is listed with its `parts`.
struct Syntax {
  enum class Kind : std::uint8_t {
    Literal,    // `value`
    Name,       // `text`
    Attribute,  // `text`: object
    Subscript,  // object, indices...
    Range,      // begin, end; as an index
    Tuple,      // items...
    List,       // items...
    Dict,       // keys and values in turn
    Call,       // callee, arguments...
    Keyword,    // `text`: value; as an argument

    Block,     // statements...
    Assign,    // target, value. The target may be a Tuple
    Declare,   // target, type, value?; also as a parameter
    Return,    // value
    If,        // condition, block, block
    For,       // name, count, block
    While,     // condition, block
    With,      // block, object, name?
    Function,  // `text`: block, parameters...
    Class,     // `text`: block, base?
  };

  /// "a.b.c", if it is no more than that, and else empty.
  std::string dotted_name() const;

  Kind kind = Kind::Block;
  std::string text;
  IValue value;
  std::vector<Syntax> parts;
};

/// A file, as a Block.
Syntax parse_source(std::string_view source);

}  // namespace graphmill::from_pytorch
