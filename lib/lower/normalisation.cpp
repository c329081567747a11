#include "lower/normalisation.h"

#include "ops/algebra.h"
#include "ops/normalisation.h"

namespace graphmill::lowering {

Exprs separate_affine(Rewriter& op) {
  if (!op["gamma"] && !op["beta"]) return {};
  return affine(op.rebuild({{"gamma", {}}, {"beta", {}}})[0], op["gamma"], op["beta"]);
}

Exprs separate_affine_as_batch_norm(Rewriter& op) {
  if (!op["gamma"] || !op["beta"]) return {};
  const Shape channels = op->shape("gamma");
  return ops::batch_norm({op.rebuild({{"gamma", {}}, {"beta", {}}})[0], full(op, channels, 0, op->dtype()),
                          full(op, channels, 1, op->dtype()), op["gamma"], op["beta"]},
                         {{"epsilon", 0.0}});
}

Exprs rms_norm_as_layer_norm(Rewriter& op) {
  const Expr x = op["x"];
  const Expr unit = ops::layer_norm({concatenated({x, -x}, -1)}, op->attributes());
  return affine(sliced(unit, -1, 0, x.dim(-1).value()), op["gamma"], op["beta"]);
}

}  // namespace graphmill::lowering
