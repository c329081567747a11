#pragma once

#include <optional>

#include "ir/rewriter.h"
#include "support/hash_map.h"

// Giving one op another layout: it reads transposed operands, and its axes are renumbered.
namespace graphmill::passes {

/// Whether the op could work in any layout.
bool takes_any_layout(const Op& op);
/// Whether it works with its channels last, and has a counterpart that works with them first: a linear layer has a
/// convolution, for example.
bool has_channels_first_form(const Op& op);
/// The permutation that brings the channels from the last axis to the second.
Ints to_channels_first(int64_t rank);

/// Whether it is a constant, or is only widened or dequantised from one. Such a value can be stored in any layout.
bool is_weight(const Value& value);

// These are for the ops that can change their layout.

/// The rank at which it works.
int64_t layout_rank(const Op& op);
/// The operands that change with the layout. A single value has every layout.
Values laid_out_operands(const Op& op);
/// For an op whose result has fewer axes than that, as a mean over some has: the axes that are left.
std::optional<Ints> remaining_axes(const Op& op);
/// The permutation that restores the op's result, after its operands were transposed by `perm`.
Ints restoring(const Op& op, const Ints& perm);

/// If `view` only adds axes of size 1: the axes of its result that its operand has.
std::optional<Ints> original_axes(const Op& view);
/// What `perm` does to the order of `axes`, a sorted list, as a permutation of those alone.
Ints restricted(const Ints& perm, const Ints& axes);

/// Rebuilds ops, each between a transpose by `perm` and one that undoes it. Those between two such ops cancel.
class Relayout {
 public:
  explicit Relayout(const Ints& perm);

  Exprs rebuild(Rewriter& op);
  /// `x` in the new layout.
  Expr turned(const Expr& x);

 private:
  Expr with_channels_first(Rewriter& op, const Expr& x) const;
  Exprs renumbered(Rewriter& op, Exprs operands) const;

  Ints perm_;
  Ints inverse_;
  HashMap<const Value*, Value*> turned_;
};

}  // namespace graphmill::passes
