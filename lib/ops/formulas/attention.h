#pragma once

#include "ir/builder.h"

// Multi-head attention, with masks, caches and rotary embeddings.
namespace graphmill::formulas {

/// From [batch, sequence, heads * size] to [batch, heads, sequence, size], and back.
Expr split_heads(const Expr& x, const Dim& heads);
Expr merged_heads(const Expr& x);

/// `x` after a `past` that may be absent, along the sequence.
Expr appended(const Expr& past, const Expr& x);

/// Its tensors are [batch, heads, sequence, size], and what concerns scores broadcasts to [batch, heads, queries,
/// keys].
struct Attention {
  /// Lets a query see only the keys where this is true.
  void keep(const Expr& is_seen);
  /// Lets a query see no key after its own, when `earlier` keys come before the first query.
  void keep_causal(const Dim& earlier);
  void add_bias(const Expr& term);

  Expr result() const;

  // The steps of `result`, for a caller that has to come between them.
  Expr scores() const;
  Expr masked(const Expr& scores) const;
  Expr mixed(const Expr& weights) const;
  Expr guarded(const Expr& attended) const;

  Expr query;
  Expr key;
  Expr value;
  double scale = 0;  // 0: one over the root of the size
  Expr mask;
  Expr bias;
  bool is_causal = false;
};

/// Whether any element along `axis` is true.
Expr any_true(const Expr& flags, int64_t axis, bool keep_dims = false);

/// Attention under a bool `mask` that may let a query see no key. Such a query gives zeros, or else attends to all keys
/// alike. That does not depend on large numbers, which float16 lacks.
enum class WhenBlind : std::uint8_t { Zeros, Uniform };
Expr attended_under(const Attention& attention, const Expr& mask, WhenBlind when_blind);

/// Gives zeros for the queries whose row of an additive mask is all minus infinity, and whose weights are thus NaN.
Expr zero_where_blind(const Expr& attended, const Expr& mask);

/// Squeezes scores into (-cap, cap), unless that is 0.
Expr capped(const Expr& scores, double cap);

/// A rotary embedding of `x`, whose angles are the rows of the two tables at `positions`, or without those the tables.
Expr rotated(const Expr& x, const Expr& cosines, const Expr& sines, const Expr& positions, bool interleaved);

}  // namespace graphmill::formulas
