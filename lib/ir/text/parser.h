#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "ir/builder.h"
#include "ir/model.h"

// The text form is described in docs/reference/mil-text.md.
namespace graphmill {

/// Version 2 adds functions and typed ports.
inline constexpr int text_form_version = 2;

struct TextSource {
  std::string_view text;
  std::string name;  // for errors
  const OpTable& ops;
  /// The constant that is `stored` under a key.
  std::function<Constant(const std::string& key, const Type&)> fetch;
  /// In place of `Program::add_input`.
  std::function<Value&(Program&, const std::string& name, const Type&)> add_input;
  /// Whether to read the function of a name.
  std::function<bool(const std::string& function)> wants = [](const std::string&) { return true; };
};

/// A literal that is written where an operand goes.
Operand to_operand(const Attribute& literal);

/// Nothing is folded: the model is as it is written.
Model parse_model(const TextSource& source);
/// Its default function.
inline Program parse_program(const TextSource& source) { return parse_model(source); }

/// Builds statements that end in a `return`, and gives what that names. `scope` has the values that they may read,
/// by their labels.
Exprs parse_fragment(const TextSource& source, Builder& builder,
                     const std::vector<std::pair<std::string, Expr>>& scope);

}  // namespace graphmill
