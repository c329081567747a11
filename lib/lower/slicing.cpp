#include "lower/slicing.h"

#include "ops/algebra.h"
#include "ops/layout.h"
#include "ops/shaping.h"

namespace graphmill::lowering {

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
  if (axes.empty()) return {};
  Expr x = op["x"];
  for (int64_t i = 0; const int64_t axis : sliced_axes(*op)) {
    const auto entry = [&, at = i++](std::string_view name) {
      return op[name] ? sliced(op[name], 0, at, at + 1) : Expr();
    };
    const auto [first, count, step] = ops::slice_ranges(*op)[axis];
    if (!contains(axes, axis)) {
      x = ops::slice_by_index(x, entry("begin"), entry("end"), Ints{axis}, entry("stride"));
    } else if (x.dim(axis) == 1) {
      const Expr is_taken = step.value() > 0 ? (entry("begin") <= 0) & (entry("end") > 0) : entry("end") < -1;
      x = gathered(x, ops::range_1d(0, cast_to(is_taken, DType::Int64), 1), axis);
    } else {
      x = gathered(x, ops::range_1d(size_value(op, first), size_value(op, first + count), 1), axis);
    }
  }
  return x;
}

}  // namespace graphmill::lowering
