#include "lower/padding.h"

#include "ops/algebra.h"
#include "ops/layout.h"
#include "ops/shaping.h"

namespace graphmill::lowering {

Exprs pad_by_gathers(Rewriter& op) {
  if (op->text("mode") != "constant" || op->is_constant("pad")) return {};
  const Expr amounts = cast_to(op["pad"], DType::Int64);
  const Shape known = amounts->elements();
  Expr x = op["x"];
  for (const int64_t axis : iota(0, x.rank())) {
    if (known[2 * axis] == 0 && known[2 * axis + 1] == 0) continue;
    const Expr size = size_value(op, x.dim(axis));
    const Expr place = ops::range_1d(-gathered(amounts, 2 * axis, 0), size + gathered(amounts, 2 * axis + 1, 0), 1);
    Ints one_more(known.size(), 0);
    one_more[2 * axis + 1] = 1;
    x = gathered(ops::pad(x, one_more, op["constant_val"]), ops::select(place < 0, size, ops::minimum(place, size)),
                 axis);
  }
  return x;
}

}  // namespace graphmill::lowering
