#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ir/builder.h"

// The text form is described in docs/reference/mil-text.md.
namespace graphmill {

inline constexpr int text_form_version = 1;

struct TextSource {
  std::string_view text;
  std::string name;  // for errors
  const OpTable& ops;
  /// The constant that is `stored` under a key.
  std::function<Constant(const std::string& key, const Type&)> fetch;
  /// In place of `Program::add_input`.
  std::function<Value&(Program&, const std::string& name, const Type&)> add_input;
};

/// A literal that is written where an operand goes.
Operand to_operand(const Attribute& literal);

/// Nothing is folded: the program is as it is written.
Program parse_program(const TextSource& source);

/// Builds statements that end in a `return`, and gives what that names. `scope` has the values that they may read,
/// by their labels.
Exprs parse_fragment(const TextSource& source, Builder& builder,
                     const std::vector<std::pair<std::string, Expr>>& scope);

}  // namespace graphmill
