#pragma once

#include <map>
#include <unordered_map>

#include "backends/python/syntax.h"
#include "convert/backend.h"

namespace graphmill::python {

class RuleContext;

/// How an op is written: a pattern (see RuleContext), or a function that gives an expression. To give none is to
/// decline.
struct Rule {
  Rule(const char* pattern);
  template <std::invocable<RuleContext&> Write>
  Rule(Write function) : write(std::move(function)) {}

  std::function<Code(RuleContext&)> write;
};
using Rules = std::unordered_map<const OpDef*, Rule>;

/// An import or a function, which is written only if its name is used. It may use those that are listed before it.
struct Definition {
  std::string_view name;
  std::string_view source;
};

/// All that sets one framework apart from another.
struct Framework {
  /// The framework's spelling of what shared patterns say: `{lib}`, `{dim}`. Some are patterns themselves.
  std::map<std::string_view, std::string_view> words;
  /// The element types that a tensor can have.
  std::map<DType, std::string_view> dtypes;
  /// Whether there is a kernel for an op on this type. If not, it runs in a wider one.
  bool (*computes)(const OpDef& def, DType dtype);
  Rules rules;
  /// The names that a module has already, with a space between them.
  std::string_view module_attributes;

  std::vector<Definition> imports;
  std::vector<Definition> helpers;
  /// Further files of the package, by name.
  std::map<std::string_view, std::string_view> files;

  /// `pattern`, with the words for its names and `pieces` for its `{}`.
  Code say(std::string_view pattern, const Codes& pieces = {}) const;
  /// The same with a word that is a pattern.
  Code use(std::string_view word, const Codes& pieces) const { return say(words.at(word), pieces); }
  /// Refuses a type that the framework lacks.
  Code dtype(DType dtype) const;
};

/// The rules that hold in every framework, with `own` put over them.
Rules with_shared_rules(Rules own);

/// A backend that writes a code package. `framework` is called once for each conversion.
Backend code_backend(const std::string& name, std::string description, Framework (*framework)());

}  // namespace graphmill::python
