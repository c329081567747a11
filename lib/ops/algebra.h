#pragma once

#include <concepts>

#include "ir/rewriter.h"
#include "ops/arithmetic.h"
#include "ops/logic.h"
#include "ops/math.h"

// Shorthand for building graphs, so that a decomposition reads like its formula. Sizes may be symbolic: they are
// computed at run time from the values in reach. A step that would change nothing builds nothing.
namespace graphmill {

template <class A, class B>
concept ExprAndOperand = (std::same_as<A, Expr> || std::same_as<B, Expr>) && std::convertible_to<A, Operand> &&
                         std::convertible_to<B, Operand>;

// clang-format off
template <class A, class B> requires ExprAndOperand<A, B> Expr operator+(const A& a, const B& b) { return ops::add(a, b); }
template <class A, class B> requires ExprAndOperand<A, B> Expr operator-(const A& a, const B& b) { return ops::sub(a, b); }
template <class A, class B> requires ExprAndOperand<A, B> Expr operator*(const A& a, const B& b) { return ops::mul(a, b); }
template <class A, class B> requires ExprAndOperand<A, B> Expr operator/(const A& a, const B& b) { return ops::real_div(a, b); }
template <class A, class B> requires ExprAndOperand<A, B> Expr operator<(const A& a, const B& b) { return ops::less(a, b); }
template <class A, class B> requires ExprAndOperand<A, B> Expr operator>(const A& a, const B& b) { return ops::greater(a, b); }
template <class A, class B> requires ExprAndOperand<A, B> Expr operator<=(const A& a, const B& b) { return ops::less_equal(a, b); }
template <class A, class B> requires ExprAndOperand<A, B> Expr operator>=(const A& a, const B& b) { return ops::greater_equal(a, b); }
// clang-format on
inline Expr operator-(const Expr& x) { return ops::neg(x); }
inline Expr operator&(const Expr& a, const Expr& b) { return ops::logical_and(a, b); }
inline Expr operator|(const Expr& a, const Expr& b) { return ops::logical_or(a, b); }
inline Expr operator~(const Expr& x) { return ops::logical_not(x); }

Expr cast_to(const Expr& x, DType dtype);
/// x * scale + shift, without the steps whose operand is absent.
Expr affine(const Expr& x, const Expr& scale, const Expr& shift);

/// A size as an int64 scalar, and sizes as an int64 vector.
Expr size_value(Builder& builder, const Dim& size);
Expr shape_value(Builder& builder, const Shape& sizes);

Expr full(Builder& builder, const Shape& shape, double value, DType dtype);
/// The int64 vector [0, count).
Expr positions(Builder& builder, const Dim& count);

/// One size may be -1.
Expr reshaped(const Expr& x, const Shape& shape);
Expr squeezed(const Expr& x, const Ints& axes);
Expr unsqueezed(const Expr& x, const Ints& axes);
/// A vector, shaped to broadcast along `axis` of a tensor of `rank`. An absent one stays absent.
Expr along(const Expr& vector, int64_t axis, int64_t rank);
Expr expanded(const Expr& x, const Shape& shape);
/// Each element `times` times in a row along `axis`.
Expr repeated(const Expr& x, int64_t axis, const Dim& times);

Expr transposed(const Expr& x, const Ints& perm);
Expr moved_axis(const Expr& x, int64_t from, int64_t to);

inline constexpr int64_t to_the_end = INT64_MAX;
Expr sliced(const Expr& x, int64_t axis, const Dim& begin, const Dim& end, int64_t step = 1);
Expr reversed(const Expr& x, int64_t axis);
/// `count` equal parts.
Exprs chunks(const Expr& x, int64_t axis, int64_t count);
Expr concatenated(const Exprs& parts, int64_t axis);
Expr stacked(const Exprs& parts, int64_t axis);
/// `before` and `after` are for the last axes.
Expr padded(const Expr& x, const Shape& before, const Shape& after, double value = 0);

Expr gathered(const Expr& x, const Operand& indices, int64_t axis);
/// `indices`, with `size` added to the negative ones.
Expr wrapped(const Expr& indices, const Dim& size);

/// With one of the `reduce_` ops.
Expr reduced(const OpDef& reduction, const Expr& x, const Ints& axes, bool keep_dims = true);

}  // namespace graphmill
