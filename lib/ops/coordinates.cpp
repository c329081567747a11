#include "ops/coordinates.h"

#include "ops/indexing.h"
#include "ops/shaping.h"

namespace graphmill {

Expr size_as(Builder& builder, const Dim& size, DType dtype) { return cast_to(size_value(builder, size), dtype); }

Expr positions_as(Builder& builder, const Dim& count, DType dtype) { return cast_to(positions(builder, count), dtype); }

Expr positions_below(const Expr& count) { return ops::range_1d(0, scalar_as(count, DType::Int64), 1); }

Expr positions_along(const Expr& x, int64_t axis) { return along(positions(x.builder(), x.dim(axis)), axis, x.rank()); }

Expr scalar_as(const Expr& single, DType dtype) { return cast_to(reshaped(single, {}), dtype); }

Expr true_positions(const Expr& flags) { return squeezed(ops::non_zero(flags), {1}); }

Expr nearest_index(const Expr& place, const Dim& size) {
  return cast_to(ops::clip(place, 0, size_as(place.builder(), size - 1, place.dtype())), DType::Int32);
}

}  // namespace graphmill
