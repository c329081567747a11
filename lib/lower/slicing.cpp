#include "lower/slicing.h"

#include "ops/algebra.h"
#include "ops/layout.h"
#include "ops/shaping.h"

namespace graphmill::lowering {
namespace {

/// The bounds for one axis, as vectors of one element.
struct Cut {
  int64_t axis;
  Expr begin;
  Expr end;
};

/// Slices one axis at a time, with `special` for those of `axes`.
Exprs slice_each_axis(Rewriter& op, const Ints& axes, const std::function<Expr(const Expr&, const Cut&)>& special) {
  if (axes.empty()) return {};
  Expr x = op["x"];
  for (int64_t i = 0; const int64_t axis : sliced_axes(*op)) {
    const auto entry = [&, at = i++](std::string_view name) {
      return op[name] ? sliced(op[name], 0, at, at + 1) : Expr();
    };
    x = contains(axes, axis) ? special(x, {axis, entry("begin"), entry("end")})
                             : ops::slice_by_index(x, entry("begin"), entry("end"), Ints{axis}, entry("stride"));
  }
  return x;
}

}  // namespace

Ints sliced_axes(const Op& op) {
  return normal_axes(op.has("axes") ? op.ints("axes") : iota(0, std::ssize(op.elements("begin"))), op.rank());
}

bool has_constant_bounds(const Op& op) { return op.is_constant("begin") && op.is_constant("end"); }

Exprs slice_every_axis(Rewriter& op) {
  const int64_t rank = op->rank();
  const Ints axes = sliced_axes(*op);
  if (axes.empty()) return op["x"];
  if (has_constant_bounds(*op) || axes == iota(0, rank)) return {};
  const auto for_every_axis = [&](const Expr& given, int64_t other) {
    Exprs entries(rank, op.ints({other}));
    for (int64_t i = 0; i < std::ssize(axes); ++i) entries[axes[i]] = sliced(cast_to(given, DType::Int64), 0, i, i + 1);
    return concatenated(entries, 0);
  };
  return ops::slice_by_index(op["x"], for_every_axis(op["begin"], 0), for_every_axis(op["end"], to_the_end),
                             iota(0, rank), op["stride"] ? for_every_axis(op["stride"], 1) : Expr());
}

Exprs slice_by_gathers(Rewriter& op, const Ints& axes) {
  return slice_each_axis(op, axes, [&](const Expr& x, const Cut& cut) {
    const Expr size = size_value(op, x.dim(cut.axis));
    const auto from_front = [&](const Expr& bound) {
      constexpr int64_t far = int64_t{1} << 30;  // the end of an open slice must leave room for a size
      return wrapped(ops::clip(squeezed(cast_to(bound, DType::Int64), {0}), -far, far), x.dim(cut.axis));
    };
    const bool is_forward = ops::slice_ranges(*op)[cut.axis].step.value() > 0;
    const Expr begin = ops::maximum(from_front(cut.begin), 0);
    const Expr end = from_front(cut.end);
    const Expr is_taken =
        is_forward ? begin < ops::minimum(end, size) : ops::minimum(begin, size - 1) > ops::maximum(end, -1);
    const Expr first = ops::maximum(ops::minimum(begin, size - 1), 0);
    return gathered(x, ops::range_1d(first, first + cast_to(is_taken, DType::Int64), 1), cut.axis);
  });
}

// Position p of the data is position -1 - p of its reverse, whichever end it counts from.
Exprs slice_reversed(Rewriter& op, const Ints& axes) {
  return slice_each_axis(op, axes, [&](const Expr& x, const Cut& cut) {
    const auto mirrored = [](const Expr& position) { return -1 - cast_to(position, DType::Int64); };
    const Expr begin = ops::minimum(mirrored(cut.begin), shape_value(op, {x.dim(cut.axis) - 1}));
    const int64_t step = ops::slice_ranges(*op)[cut.axis].step.value();
    return ops::slice_by_index(reversed(x, cut.axis), begin, mirrored(cut.end), Ints{cut.axis},
                               Ints{-std::max(step, -largest_dim)});
  });
}

}  // namespace graphmill::lowering
