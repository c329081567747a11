#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "ir/rewriter.h"

// What several passes ask of a graph, or build.
namespace graphmill::passes {

/// Whether it is a reshape, squeeze or expand_dims.
bool is_view(const Op* op);
/// The pattern for any of those ops, applied to the pattern `x`.
std::string view_of(std::string_view x);

/// The axes of `longer` that leave `shorter` when they are dropped, if all of them have the size 1.
std::optional<Ints> extra_ones(const Shape& longer, const Shape& shorter);
/// Whether a transpose leaves all elements in their order.
bool moves_only_ones(const Ints& perm, const Shape& operand);

/// `x` in another shape, by at most one op whose other operand is constant. Throws NotKnown if there is no such op.
Expr viewed(const Expr& x, const Shape& shape);
/// `transposed`, in one step from what `x` is a transpose of.
Expr retransposed(const Expr& x, const Ints& perm);
/// The permutation that swaps the last two axes.
Ints matrix_transposition(int64_t rank);

/// Whether the op treats all elements of its first operand alike, so that it does not care how they are arranged.
bool ignores_order(const Op& op);

/// A run of ops, each of which is the first operand of the next.
struct Chain {
  /// The longest that ends in `last` and has only ops that pass `test`, up to a small number.
  Chain(Value& last, bool (*test)(const Op&));
  /// Builds the same ops on another `source`.
  Expr applied_to(Expr x) const;

  Value* source;
  std::vector<const Op*> steps;
};

/// The value of a constant with one element, if broadcasting it against `x` adds no axes.
std::optional<double> scalar_beside(const Expr& constant, const Expr& x);
/// Whether two numbers differ by no more than an exporter's rounding to float32.
bool is_about(double found, double wanted);

/// How many ops lie between two of one block. A null `after` stands for its start.
std::size_t ops_between(const Op* after, const Op& before);

}  // namespace graphmill::passes
