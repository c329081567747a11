#include "ops/algebra.h"

#include "ops/indexing.h"
#include "ops/layout.h"
#include "ops/shaping.h"

namespace graphmill {
namespace {

Expr size_vector(Builder& builder, const Dim& size);

Expr size_vector(Builder& builder, const Dim::Atom& atom) {
  using Kind = Dim::Atom::Kind;
  if (atom.kind == Kind::Symbol) return size_vector(builder, Dim(atom.symbol));
  const Expr a = size_vector(builder, atom.a);
  const Expr b = size_vector(builder, atom.b);
  switch (atom.kind) {
    case Kind::Quotient: return ops::floor_div(a, b);
    case Kind::Min: return ops::minimum(a, b);
    case Kind::Max: return ops::maximum(a, b);
    default: return atom.bounds.min > 0 ? ops::maximum(a, b) : ops::select(ops::equal(a, 1), b, a);
  }
}

/// One size, as a vector of one element.
Expr size_vector(Builder& builder, const Dim& size) {
  if (size.is_constant()) return builder.ints({size.value()});
  if (const auto found = builder.find_size(size))
    return sliced(ops::shape(found->value), 0, found->axis, found->axis + 1);
  if (size.is_unknown() || size.symbol()) throw NotKnown("needs a size that cannot be worked out before it runs");
  Expr total;
  for (const Dim::Term& term : size.terms()) {
    Expr part = term.coefficient == 1 ? Expr() : builder.ints({term.coefficient});
    for (const auto& factor : term.factors) part = affine(size_vector(builder, *factor), part, {});
    total = affine(part, {}, total);
  }
  return size.offset() == 0 ? total : total + size.offset();
}

}  // namespace

Expr cast_to(const Expr& x, DType dtype) { return x.type().holds(dtype) ? x : ops::cast({x}, {{"dtype", dtype}}); }

Expr affine(const Expr& x, const Expr& scale, const Expr& shift) {
  const Expr scaled = scale ? x * scale : x;
  return shift ? scaled + shift : scaled;
}

Expr size_value(Builder& builder, const Dim& size) {
  if (const auto found = size.is_constant() ? std::nullopt : builder.find_size(size)) {
    return gathered(ops::shape(found->value), found->axis, 0);
  }
  return squeezed(size_vector(builder, size), {0});
}

Expr shape_value(Builder& builder, const Shape& sizes) {
  if (is_fixed(sizes)) return builder.ints(fixed(sizes));
  return concatenated(map(sizes, [&](const Dim& size) { return size_vector(builder, size); }), 0);
}

Expr full(Builder& builder, const Shape& shape, double value, DType dtype) {
  return ops::fill(shape_value(builder, shape), Tensor::scalar(value, dtype));
}

Expr positions(Builder& builder, const Dim& count) { return ops::range_1d(0, size_value(builder, count), 1); }

Expr reshaped(const Expr& x, const Shape& shape) {
  if (x.type().has_rank() && x.shape() == shape) return x;
  Shape written = shape;
  if (std::ranges::count(shape, false, &Dim::is_constant) == 1 && !contains(shape, 0) && !contains(shape, -1)) {
    *std::ranges::find(written, false, &Dim::is_constant) = -1;
  }
  return ops::reshape(x, shape_value(x.builder(), written));
}

Expr squeezed(const Expr& x, const Ints& axes) { return axes.empty() ? x : ops::squeeze(x, axes); }

Expr unsqueezed(const Expr& x, const Ints& axes) { return axes.empty() ? x : ops::expand_dims(x, axes); }

Expr along(const Expr& vector, int64_t axis, int64_t rank) {
  return vector && vector.rank() > 0 ? unsqueezed(vector, iota(1, rank - normal_axis(axis, rank))) : vector;
}

Expr expanded(const Expr& x, const Shape& shape) {
  return broadcast(x.shape(), shape) == x.shape() ? x : ops::broadcast_to(x, shape_value(x.builder(), shape));
}

Expr repeated(const Expr& x, int64_t axis, const Dim& times) {
  if (times == 1) return x;
  axis = normal_axis(axis, x.rank());
  Shape spread(x.rank() + 1, 1);
  spread[axis + 1] = times;
  Shape shape = x.shape();
  shape[axis] = shape[axis] * times;
  return reshaped(expanded(unsqueezed(x, {axis + 1}), spread), shape);
}

Expr transposed(const Expr& x, const Ints& perm) {
  return perm == iota(0, std::ssize(perm)) ? x : ops::transpose({x}, {{"perm", perm}});
}

Expr moved_axis(const Expr& x, int64_t from, int64_t to) {
  Ints perm = iota(0, x.rank());
  std::erase(perm, normal_axis(from, x.rank()));
  perm.insert(perm.begin() + normal_axis(to, x.rank()), normal_axis(from, x.rank()));
  return transposed(x, perm);
}

Expr sliced(const Expr& x, int64_t axis, const Dim& begin, const Dim& end, int64_t step) {
  const bool to_end = end == to_the_end || (step > 0 && x.type().has_rank() && end == x.dim(axis));
  if (begin == 0 && to_end && step == 1) return x;
  Builder& builder = x.builder();
  return ops::slice_by_index(x, shape_value(builder, {begin}), shape_value(builder, {to_end ? to_the_end : end}),
                             Ints{axis}, step == 1 ? Operand() : Ints{step});
}

Expr reversed(const Expr& x, int64_t axis) { return sliced(x, axis, -1, -to_the_end, -1); }

Exprs chunks(const Expr& x, int64_t axis, int64_t count) {
  if (count == 1) return x;
  return ops::split.all({x, shape_value(x.builder(), Shape(count, x.dim(axis) / count))}, {{"axis", axis}});
}

Expr concatenated(const Exprs& parts, int64_t axis) {
  return parts.size() == 1 ? parts[0] : ops::concat(Operands(parts), {{"axis", axis}});
}

Expr stacked(const Exprs& parts, int64_t axis) {
  return concatenated(map(parts, [&](const Expr& part) { return unsqueezed(part, {axis}); }), axis);
}

Expr padded(const Expr& x, const Shape& before, const Shape& after, double value) {
  Shape amounts(2 * (x.rank() - before.size()), 0);
  for (std::size_t i = 0; i < before.size(); ++i) amounts = joined(amounts, {before[i], after[i]});
  if (amounts == Shape(amounts.size(), 0)) return x;
  return ops::pad(x, shape_value(x.builder(), amounts), value == 0 ? Operand() : value);
}

Expr gathered(const Expr& x, const Operand& indices, int64_t axis) {
  return ops::gather({x, indices}, {{"axis", axis}});
}

Expr wrapped(const Expr& indices, const Dim& size) {
  if (indices->constant() && indices->constant()->statistics().min >= 0) return indices;
  return ops::select(indices < 0, indices + cast_to(size_value(indices.builder(), size), indices.dtype()), indices);
}

Expr reduced(const OpDef& reduction, const Expr& x, const Ints& axes, bool keep_dims) {
  return reduction({x, axes}, {{"keep_dims", keep_dims}});
}

}  // namespace graphmill
