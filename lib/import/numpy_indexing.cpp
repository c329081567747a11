#include "import/numpy_indexing.h"

#include "ops/algebra.h"
#include "ops/indexing.h"
#include "ops/layout.h"
#include "ops/shaping.h"

namespace graphmill {
namespace {

/// Entry `axis` of `bounds`, or else `open`, as an int64 vector.
Expr bound(Builder& builder, bool is_given, const Expr& bounds, int64_t axis, int64_t open) {
  return is_given ? sliced(cast_to(bounds, DType::Int64), 0, axis, axis + 1) : builder.ints({open});
}

/// A backward slice from before the front is empty, whereas `slice_by_index` would start it at the front.
Expr backward_end(const Expr& x, int64_t axis, const Expr& begin, const Expr& end) {
  const Dim size = x.type().has_rank() ? x.dim(axis) : Dim::unknown();
  if (surely_at_most(-1, begin->elements()[0]) || surely_at_most(-size, begin->elements()[0])) return end;
  return ops::select(begin < -sliced(ops::shape(x), 0, axis, axis + 1), 0, end);
}

/// Applies the subscripts that are slices, all in one op.
Expr slices_of(const Expr& x, const Subscripts& subscripts) {
  Ints axes;
  Ints steps;
  Exprs begins;
  Exprs ends;
  for (const int64_t axis : iota(0, std::ssize(subscripts.axes))) {
    const auto& [has_begin, has_end, step, is_index] = subscripts.axes[axis];
    if (is_index || (!has_begin && !has_end && step == 1)) continue;
    axes.push_back(axis);
    steps.push_back(step);
    begins.push_back(bound(x.builder(), has_begin, subscripts.begins, axis, step > 0 ? 0 : -1));
    ends.push_back(bound(x.builder(), has_end, subscripts.ends, axis, step > 0 ? to_the_end : -to_the_end));
    if (step < 0) ends.back() = backward_end(x, axis, begins.back(), ends.back());
  }
  return axes.empty() ? x : ops::slice_by_index(x, concatenated(begins, 0), concatenated(ends, 0), axes, steps);
}

bool is_non_negative(const Expr& vector) {
  return std::ranges::all_of(vector->elements(), [](const Dim& entry) { return surely_at_most(0, entry); });
}

}  // namespace

Expr subscripted(const Expr& x, const Subscripts& subscripts) {
  Expr part = slices_of(x, subscripts);
  for (int64_t axis = std::ssize(subscripts.axes) - 1; axis >= 0; --axis) {
    const Subscript& subscript = subscripts.axes[axis];
    if (!subscript.is_index) continue;
    part = gathered(part, squeezed(bound(x.builder(), subscript.has_begin, subscripts.begins, axis, 0), {0}), axis);
  }
  return part;
}

// Subscripts the positions of the elements, to see where the values go.
Expr assigned(const Expr& x, const Subscripts& subscripts, const Expr& values) {
  const Expr flat = reshaped(x, {-1});
  const Expr places = subscripted(ops::reshape(positions(x.builder(), flat.dim(0)), ops::shape(x)), subscripts);
  const Expr updated = ops::scatter_nd(flat, unsqueezed(places, {-1}), values);
  return ops::reshape(updated, ops::shape(x));
}

Expr sliced_by_size(const Expr& x, const Expr& begin, const Expr& size) {
  const Expr first = is_non_negative(begin) ? begin : ops::select(begin < 0, begin + ops::shape(x), begin);
  const Expr end = first + size;
  return ops::slice_by_index(x, first, is_non_negative(size) ? end : ops::select(size < 0, to_the_end, end));
}

Expr taken(const Expr& x, const Expr& indices, int64_t axis, int64_t batch_dims) {
  if (batch_dims == 0) return gathered(x, indices, axis);
  axis = normal_axis(axis, x.rank());
  require(batch_dims > 0 && batch_dims <= axis && batch_dims <= indices.rank(), "batch_dims cannot be {}", batch_dims);
  Expr y = ops::gather_nd({moved_axis(x, axis, batch_dims), unsqueezed(indices, {-1})}, {{"batch_dims", batch_dims}});
  for (const int64_t between : iota(batch_dims, axis))
    y = moved_axis(y, between + indices.rank() - batch_dims, between);
  return y;
}

}  // namespace graphmill
