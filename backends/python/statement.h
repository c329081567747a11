#pragma once

#include "backends/python/syntax.h"
#include "ir/type.h"

namespace graphmill::python {

/// A local variable. Code refers to it by a Mark, and it gets its name when its function is printed.
struct Variable {
  enum class Role : std::uint8_t {
    Plain,
    Activation,  // a float tensor that comes from weights or from float inputs
    Size,
    Device,
    FloatType,  // the element type of the weights, which `.half()` changes
  };

  std::string hint;       // a name that would suit it; may be empty
  bool is_named = false;  // whether the hint tells the reader so much that it must be used
  Role role = Role::Plain;
  Type type;  // of a tensor; of FloatType, a scalar of the type as converted
  Dim size;   // of a Size

  /// Whether a name that suits one suits the other.
  bool is_like(const Variable& other) const {
    return role == other.role && type.is_tensor() && other.type.holds(type.dtype());
  }
};
using Variables = std::vector<Variable>;

/// Steps in a tree of modules: {"layer1", "0", "conv1"}.
using MemberPath = std::vector<std::string>;

struct Statement {
  enum class Kind : std::uint8_t {
    Pure,  // an assignment that may be moved or dropped
    Effect,
    Branch,  // `code` is the line that opens `body`
    Loop,    // likewise; its targets are the loop's own
  };

  Code code;
  std::vector<int> targets;
  Kind kind = Kind::Pure;
  std::vector<Statement> body;
  MemberPath scope;  // the source's module that it comes from, where that is known

  bool is_else() const { return code == "else"; }
};
using Statements = std::vector<Statement>;

/// Visits a statement, and then those inside it.
void walk(const Statement& statement, const std::function<void(const Statement&)>& visit);

inline Code variable_code(int id) { return marked(Mark::Variable, id); }
inline std::vector<int> variables_in(std::string_view code) { return marked_ids(code, Mark::Variable); }

Statement return_of(const Codes& values);

/// Drops the pure statements whose targets nothing reads.
void remove_unread(Statements& statements);
/// Moves masks, positions and the like that are read more than once up to their operands. They would otherwise belong
/// to the first of the modules that read them.
void hoist_shared(Statements& statements, const Variables& variables);
/// Moves short expressions that are read once to the place where they are read.
void inline_short(Statements& statements, const std::vector<int>& parameters, Variables& variables);

}  // namespace graphmill::python
