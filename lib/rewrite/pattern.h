#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "rewrite/sweep.h"

namespace graphmill {

/// What a pattern found. It builds before the op at the pattern's root, which `match->` asks.
class Match : public Rewriter {
 public:
  using Bindings = std::vector<std::pair<std::string_view, Value*>>;

  Match(Program& program, Op& root, const Bindings& bindings) : Rewriter(program, root), bindings_(&bindings) {}

  /// The value bound to a name. Empty if that operand is absent, or is in an alternative that was not taken.
  Expr operator[](std::string_view name);
  /// The op that makes the value bound to a name.
  Op& op(std::string_view name) { return *(*this)[name]->producer(); }

 private:
  const Bindings* bindings_;
};

/// A tree of ops, such as `mul(x, sigmoid(x))`.
///
///     add(a, b)     an op and its first operands; those of a commutative op match in either order
///     x             any value or an absent one, and the same wherever the name appears; `_` binds no name
///     $w            a constant
///     0.5           a constant of that one value, to the precision of its type, which does not raise the rank
///     none          an absent operand
///     n: p          `p`, with its value named
///     p | q         either; parentheses group
///     cast?(p)      `cast(p) | p`
///     exp*(p)       an op that others may read too
///
/// Without a `*`, an inner op matches only if the match is all that reads it, so that a rewrite makes it dead.
class Pattern {
 public:
  struct Node;

  Pattern(std::string_view text);
  Pattern(const char* text) : Pattern(std::string_view(text)) {}

  /// Whether it could fit at an op of this kind.
  bool may_match(const OpDef& root) const;
  /// Offers `accept` each way in which the pattern fits at `root`, until it takes one.
  bool match(Op& root, const std::function<bool(const Match::Bindings&)>& accept) const;

 private:
  std::shared_ptr<const Node> root_;
};

/// A pattern, and what replaces the op at its root. Returning nothing declines.
struct Rewrite {
  Pattern pattern;
  std::function<Exprs(Match&)> build;
};

/// Applies the first rewrite that fits `op`.
Resume apply_first(Program& program, Op& op, const std::vector<Rewrite>& rewrites);
/// A sweep of `apply_first`.
bool apply_everywhere(Program& program, const std::vector<Rewrite>& rewrites);

}  // namespace graphmill
