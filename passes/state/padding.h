#pragma once

#include "ir/cloner.h"

namespace graphmill::state {

/// Rebuilds ops whose sizes depend on the length of a cache so that none does, as XLA's dynamic padder would. Such an
/// axis gets the size that it has when the cache is full. Its true elements come first, and the rest is padding, which
/// each op that would mix it in is made to ignore.
class Padder {
 public:
  /// `past` is the symbol for the cached positions, to which a call adds `length`.
  Padder(Cloner& cloner, Symbol past, Dim length, int64_t capacity)
      : cloner_(&cloner), past_(std::move(past)), length_(std::move(length)), capacity_(capacity) {}

  /// Gives the int64 scalar that holds `past` at run time.
  void set_past(const Expr& count) { count_ = count; }
  /// Whether `pad` takes this op. One that it does not may have a decomposition.
  bool can_pad(const Op& op) const;
  /// Builds the op, and binds its results.
  void pad(const Op& op);

  Builder& builder() const { return cloner_->builder(); }
  Expr operator[](const Value* old) const { return (*cloner_)[old]; }

  bool grows(const Dim& size) const;
  /// The axes of a value of the source that do.
  Ints growing_axes(const Value* old) const;
  Dim padded(const Dim& size) const;
  Shape padded(const Shape& shape) const;

  /// The true size, as an int64 scalar, and true sizes as a vector.
  Expr size(const Dim& size);
  Expr sizes(const Shape& shape);
  /// Whether each position along an axis is no padding, shaped to broadcast against a value of this shape.
  Expr is_real(const Shape& shape, int64_t axis);
  /// What stands for `old`, with `fill` as the padding of some axes.
  Expr filled(const Value* old, const Ints& axes, double fill);

 private:
  bool involves_cache(const Op& op) const;
  bool is_unaffected(const Op& op) const;

  Cloner* cloner_;
  Symbol past_;
  Dim length_;
  int64_t capacity_;
  Expr count_;
  std::map<std::string, Expr> sizes_;  // by their formulas
  std::map<std::string, Expr> masks_;
};

/// How an op that would see the padding is rebuilt. Null for an op that has no such rule.
using PaddingRule = Exprs (*)(Padder&, const Op&);
PaddingRule padding_rule(const OpDef& def);

/// `x`, cut off or followed by zeros so that an axis has this size.
Expr resized(const Expr& x, int64_t axis, const Dim& size);

}  // namespace graphmill::state
