#include "ops/algebra.h"
#include "ops/normalisation.h"
#include "passes/fuse/affine.h"
#include "pipeline/pass.h"

namespace graphmill::passes {
namespace {

Expr as_batch_norm(Match& match) {
  const Expr x = match["x"];
  if (!is_float(x.dtype()) || x.rank() != 4 || !x->producer()) return {};  // an input's is its preprocessing
  const int64_t channels = x.dim(1).value();
  for (const char* name : {"gamma", "beta"}) {
    const Constant& vector = *match[name]->constant();
    if (channels < 2 || vector.size() != channels || !varies_only_along(vector.shape(), x.shape(), 1, 2)) return {};
    if (!is_modest_term(vector.statistics().largest_finite, x.dtype())) return {};
  }
  constexpr double epsilon = 0x1p-10;  // not every runtime takes 0, and float16 holds both this and 1 less this
  return ops::batch_norm({x, full(match, {channels}, 0, x.dtype()), full(match, {channels}, 1 - epsilon, x.dtype()),
                          reshaped(match["gamma"], {channels}), reshaped(match["beta"], {channels})},
                         {{"epsilon", epsilon}});
}

}  // namespace

/// x * gamma + beta, with one of each for each channel of an image  =>  batch_norm(x)
Pass fuse_elementwise_to_batchnorm() {
  return rewrite("fuse_elementwise_to_batchnorm", "Recognises a batch norm spelled as a product and a sum.",
                 {{"add(mul(x, $gamma), $beta)", as_batch_norm}});
}

}  // namespace graphmill::passes
