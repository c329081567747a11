#include "lower/resize.h"

#include "ops/algebra.h"
#include "ops/shaping.h"

namespace graphmill::lowering {

Exprs resize_every_axis(Rewriter& op) {
  if (op->ints("axes").empty() || op->has("roi") || op->text("keep_aspect_ratio_policy") != "stretch") return {};
  const int64_t rank = op->rank();
  Ints places = iota(0, rank);
  for (int64_t next = rank; const int64_t axis : op->axes()) places[axis] = next++;
  const auto filled = [&](const Expr& others, const Expr& given) {
    return gathered(concatenated({others, cast_to(given, others.dtype())}, 0), places, 0);
  };
  const Rewriter::Changes changes =
      op["scales"] ? Rewriter::Changes{{"scales", filled(full(op, {rank}, 1, DType::Float32), op["scales"])}}
                   : Rewriter::Changes{{"sizes", filled(ops::shape(op["x"]), op["sizes"])}};
  return op.rebuild(changes, {{"axes", Ints()}});
}

}  // namespace graphmill::lowering
